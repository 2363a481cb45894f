// Users' names and our figures as text. A name may hold any bytes.
#pragma once

#include <set>
#include <span>
#include <string>
#include <string_view>

#include "ridgeline/lab/results.h"

namespace ridgeline::lab {

bool is_utf8(std::string_view text);

/// Valid UTF-8 on one line, safe for a terminal: the bytes of control characters, and bytes that
/// are not UTF-8, become \xNN.
std::string printable(std::string_view text);

// These three are printable, and mean nothing but the text in their format.

std::string html_text(std::string_view text);
std::string markdown_text(std::string_view text);
std::string csv_text(std::string_view text);

// Figures have three digits or more, and are empty for NaN.

std::string figure(double value);
std::string csv_number(double value);
std::string time_text(double seconds);
std::string size_text(double bytes);

/// "M: 1, N: 2".
std::string properties_text(const Properties& properties);

/// Whether a row is so far above its roof that its bytes or its work must be in doubt.
bool is_above_roof(const Row& row);
inline constexpr std::string_view above_roof_ending =
    "% of the roof: it may not move the bytes counted";

/// The row's warnings but for those of noise and of the roof, which tables show by a mark.
std::vector<std::string> doubts_of(const Row& row);

/// The row's message and warnings.
std::string remarks(const Row& row);

std::set<int> thread_counts(std::span<const Row> rows);

/// What is known of the machine and the run, for a reader.
Properties environment(const Results& results);

}  // namespace ridgeline::lab
