// Running a program as a user would.
#pragma once

#include <gtest/gtest.h>
#include <sys/wait.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <string>
#include <vector>

#include "lab/shell.h"

namespace ridgeline::lab {

struct Outcome {
  int status = 0;
  std::string output;  ///< standard output and error
};

inline Outcome run_shell(const std::string& command) {
  // A test run in the background would otherwise hand down its deafness to Ctrl-C.
  std::signal(SIGINT, SIG_DFL);
  Outcome outcome;
  FILE* const pipe = popen(("exec " + command + " 2>&1").c_str(), "r");
  for (int character = 0; (character = std::fgetc(pipe)) != EOF;)
    outcome.output += static_cast<char>(character);
  const int status = pclose(pipe);
  outcome.status = WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status);
  return outcome;
}

inline Outcome run_words(const std::string& program, std::vector<std::string> arguments) {
  arguments.insert(arguments.begin(), program);
  return run_shell(shell_command(arguments));
}

/// The rest of the line on which `label` first stands.
inline std::string text_after(const std::string& text, const std::string& label) {
  const std::size_t place = text.find(label);
  if (place == std::string::npos) return "";
  const std::size_t start = place + label.size();
  return text.substr(start, text.find('\n', start) - start);
}

/// Gives each test an empty folder.
class InFolder : public testing::Test {
 protected:
  InFolder() { EXPECT_NE(mkdtemp(folder_.data()), nullptr); }
  ~InFolder() override { std::filesystem::remove_all(folder_); }

  std::string path(const std::string& name) const { return folder_ + "/" + name; }

 private:
  std::string folder_ = testing::TempDir() + "ridgeline-XXXXXX";
};

}  // namespace ridgeline::lab
