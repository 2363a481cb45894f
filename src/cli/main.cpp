#include <iostream>

#include "cli/command.h"

int main(int argc, char** argv) {
  return ridgeline::cli::run({argv, argv + argc}, std::cout, std::cerr);
}
