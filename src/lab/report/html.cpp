#include "lab/report/html.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "lab/results/notes.h"
#include "lab/results/text.h"
#include "report_assets.h"

namespace ridgeline::lab {

std::string page(std::string_view headline, Tone tone, std::string_view subtitle,
                 std::string_view body) {
  constexpr std::array tones = {"good", "doubtful", "bad"};
  return fmt::format(R"(<!doctype html>
<html lang="en"><head><meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{0}</title><style>{1}</style></head><body>
<header class="{2}"><h1>{0}</h1><p>{3}</p></header>
{4}<script>{5}</script></body></html>
)",
                     html_text(headline), page_style, tones.at(static_cast<std::size_t>(tone)),
                     html_text(subtitle), body, page_script);
}

std::string origin_text(const Results& results) {
  const MachineDescription& machine = results.machine;
  const std::string_view commit = note_of(results, commit_note);
  std::vector<std::string> parts = {
      results.date.substr(0, results.date.find('T')), machine.processor,
      machine.processors > 0 ? counted(machine.processors, "processor") : "",
      commit.empty() ? ""
                     : fmt::format("commit {}{}", commit.substr(0, 8),
                                   commit.substr(std::min(commit.find(' '), commit.size())))};
  std::erase(parts, "");
  return fmt::format("{}", fmt::join(parts, " · "));
}

std::string table(std::initializer_list<std::string_view> headings, std::string_view rows) {
  return fmt::format(R"(<div class="scrolls"><table><thead><tr><th>{}</th></tr></thead><tbody>)"
                     "\n{}</tbody></table></div>\n",
                     fmt::join(headings.begin(), headings.end(), "</th><th>"), rows);
}

std::string cell(double value, std::string_view html) {
  if (!std::isfinite(value)) return R"(<td data-value="0"></td>)";
  return fmt::format(R"(<td data-value="{:.6g}">{}</td>)", value, html);
}

std::string name_cell(std::string_view name, std::string_view remark) {
  if (remark.empty()) return fmt::format("<td>{}</td>", html_text(name));
  return fmt::format("<td>{}<small>{}</small></td>", html_text(name), html_text(remark));
}

std::string roof_cell(const Row& row) {
  const double share = row.fraction_of_roof();
  return cell(share, fmt::format(R"({}<span class="bar"><i style="width:{}"></i></span>)",
                                 percent(share), percent(std::min(share, 1.0))));
}

std::string percent(double fraction) { return fmt::format("{:.0f}%", 100 * fraction); }

std::string counted(std::size_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string folding_list(std::span<const std::string> items) {
  constexpr std::size_t most_open = 8;
  const auto list = [](std::span<const std::string> some) {
    return fmt::format("<ul><li>{}</li></ul>", fmt::join(some, "</li><li>"));
  };
  if (items.size() <= most_open) return list(items);
  return fmt::format("{}<details><summary>{} more</summary>{}</details>",
                     list(items.first(most_open)), items.size() - most_open,
                     list(items.subspan(most_open)));
}

}  // namespace ridgeline::lab
