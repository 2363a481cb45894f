// The parts that the report's pages share. A page loads nothing else.
#pragma once

#include <span>
#include <string>
#include <string_view>

#include "lab/results/outline.h"

namespace ridgeline::lab {

enum class Tone : std::uint8_t { good, doubtful, bad };

/// The headline and the line below it are plain text, and the body is HTML.
std::string page(std::string_view headline, Tone tone, std::string_view subtitle,
                 std::string_view body);

/// "2026-01-02 · Model 7, 8 processors · commit 0123abcd".
std::string origin_text(const Results& results);

/// A table that sorts by any column. Its first two hold text, and the rest figures.
std::string table(std::initializer_list<std::string_view> headings, std::string_view rows);

/// A cell that sorts by `value`, and is empty if there is none.
std::string cell(double value, std::string_view html);
/// A name, with a remark below it.
std::string name_cell(std::string_view name, std::string_view remark = {});
/// The share of the roof, with a bar.
std::string roof_cell(const Row& row);

std::string percent(double fraction);

/// "1 row", "2 rows".
std::string counted(std::size_t count, std::string_view noun);

/// It shows `items` in a list, of which all but the first few are folded.
std::string folding_list(std::span<const std::string> items);

inline constexpr std::string_view filter_box =
    R"(<input id="filter" type="search" placeholder="Filter by name" aria-label="Filter by name">)";

}  // namespace ridgeline::lab
