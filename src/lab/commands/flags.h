// Flags that several commands have.
#pragma once

#include <fmt/format.h>

#include <CLI/CLI.hpp>

#include "core/parse.h"
#include "lab/commands/outputs.h"

namespace ridgeline::lab {

template <class Number>
CLI::Validator at_least(Number least) {
  return CLI::Validator(
      [least](const std::string& text) {
        const std::optional<Number> value = core::parse<Number>(text);
        if (value && *value >= least && *value <= 1e15) return std::string();
        if (std::strtod(text.c_str(), nullptr) > 1e9) return text + " is too large";
        return fmt::format("needs a {}number of at least {}, not \"{}\"",
                           std::is_integral_v<Number> ? "whole " : "", least, text);
      },
      "");
}

inline void add_output_flags(CLI::App& command, OutputPaths& paths) {
  const auto add = [&](const std::string& flag, Format format, const std::string& help) {
    command.add_option(flag, paths[format], help)->type_name("FILE")->group("Output");
  };
  add("--output-json", Format::json, "JSON, for other commands and tools");
  add("--output-csv", Format::csv, "CSV, with a line for each row");
  add("--output-markdown", Format::markdown, "Markdown tables");
  add("--output-html", Format::html, "One self-contained page");
}

}  // namespace ridgeline::lab
