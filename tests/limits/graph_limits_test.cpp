// Graphs past each limit are refused early, and large ones within the limits work.

#include <fmt/format.h>

#include "limits/capped.h"
#include "support/engine.h"
#include "support/graph_files.h"

namespace ridgeline::test {
namespace {

/// `pattern` for each i below `count`, with i as {0} and i + 1 as {1}.
std::string numbered(std::string_view pattern, int count) {
  std::string all;
  for (int i = 0; i < count; ++i) all += fmt::format(fmt::runtime(pattern), i, i + 1);
  return all;
}

std::string repeated(std::string piece, std::size_t count) {
  const std::size_t size = piece.size() * count;
  while (piece.size() < size) piece += piece;
  piece.resize(size);
  return piece;
}

std::string graph_of(std::string_view nodes) {
  return fmt::format("graph(%x : Tensor):\n{}\nreturn (%x)", nodes);
}

std::string constant(std::string_view name, std::string_view type, std::string_view value) {
  return fmt::format("{} : {} = prim::Constant[value={}]()\n", name, type, value);
}

TEST(TextLimits, Size) {
  const std::string text((64 << 20) + 1, ' ');
  EXPECT_REFUSED(16, compile(text), "more than the limit of 67108864 bytes");
}

TEST(GraphFileLimits, AreMetEarly) {
  const std::string list = repeated("%0,", 999) + "%0";
  const std::vector<std::pair<std::string, const char*>> cases{
      {repeated("if %0:\n", 1'000'000), "f.rlg:68:1: branches nest more than 64 deep"},
      {"return " + std::string(1'000'000, '['), "lists nest more than 32 deep"},
      {"return " + repeated("%0,", 1'000'000), "a list has more than the limit of 65536 items"},
      {repeated("prim::ListConstruct(" + list + ")\n", 9000), "the limit of 8388608 items"},
      {repeated("neg(%0)\n", 1'100'000), "more than 1000000 nodes"},
      {numbered("%{1} = input x: an int\n", 1'100'000), "the limit of 1000000 values"},
      {std::string(64 << 20, ' ') + "return",
       "the graph has more than the limit of 67108864 bytes"}};
  for (const auto& it : cases) {
    const std::string text = "ridgeline graph 1\n%0 = input x: a Tensor\n" + it.first;
    EXPECT_REFUSED(1024, from_saved_text(text), it.second);
  }
  EXPECT_REFUSED(16, rlg::check_start("", (4ULL << 30) + 1, "f.rlg"),
                 "the limit of 4294967296 bytes");
  // No element of this is read.
  const Tensor large = from_blob(const_cast<char*>(list.data()), {3LL << 30}, DType::uint8);
  EXPECT_REFUSED(16, saved_text(fuse([&](const Tensor& x) { return x + large; })),
                 "the limit of 4294967296 bytes");
}

TEST(TextLimits, Nesting) {
  const std::string blocks = graph_of(repeated("= prim::If(%x) block0():\n", 2'000'000));
  EXPECT_REFUSED(16, compile(blocks), "blocks nest more than 64 deep");
  const std::string brackets = graph_of("%y : " + std::string(60'000'000, '('));
  EXPECT_REFUSED(16, compile(brackets), "expected a closing bracket");
}

TEST(TextLimits, LengthOfAList) {
  const std::string values = repeated("%x,", 20'000'000) + "%x";
  const std::string numbers = repeated("1,", 4'000'000) + "1";
  for (const std::string& text :
       {"graph(" + values + "):\nreturn ()", graph_of(values + " = prim::ListUnpack(%x)"),
        graph_of("= prim::ListConstruct(" + values + ")"),
        graph_of("%y : Float(" + numbers + ") = aten::neg(%x)"),
        graph_of(constant("%y", "int[]", "[" + numbers + "]"))}) {
    EXPECT_REFUSED(128, compile(text), "more than 65536 items in one list") << text.substr(0, 60);
  }
}

TEST(TextLimits, NodesValuesAndItems) {
  const std::string nodes = graph_of(repeated("a::b()", 10'000'000));
  EXPECT_REFUSED(512, compile(nodes), "more than 1000000 nodes and blocks");
  const std::string list = repeated("%x,", 999) + "%x";
  const std::string values = graph_of(repeated(list + "=a::b()", 20'000));
  EXPECT_REFUSED(512, compile(values), "more than 1000000 values");
  const std::string uses = graph_of(repeated("a::b(" + list + ")", 20'000));
  EXPECT_REFUSED(512, compile(uses), "more than 8388608 items in all its lists");
  const std::string numbers =
      graph_of(numbered(constant("%{0}", "int[]", "[" + repeated("1,", 999) + "1]"), 20'000));
  EXPECT_REFUSED(16, compile(numbers), "more than 8388608 items in all its lists");
}

TEST(TextLimits, Rank) {
  const std::string text = "graph(%x : Float(" + repeated("1,", 60'000) + "1)):\nreturn (%x)";
  EXPECT_REFUSED(16, compile(text), "limit of 32");
}

TEST(TextLimits, ListsOfListsDoNotMultiplyInTheReader) {
  const std::string text = graph_of(constant("%0", "int", "1") +
                                    numbered("%{1} : int = prim::ListConstruct(%{0}, %{0})\n", 60));
  EXPECT_REFUSED(64, compile(text).run({ones({1})}), "lists nest more than 32 deep");
}

TEST(CallLimits, ItemsOfLists) {
  const Tensor wide = ones({1}).expand({1 << 20});
  const std::string refusal = "makes and reads more than 4194304 items of lists";
  const Kernel parts = compile(graph_of(numbered("%{0} : Tensor[] = aten::unbind(%x)\n", 1000)));
  EXPECT_REFUSED(1024, parts.run({wide}), refusal);

  const Kernel searches =
      compile(graph_of(constant("%list", "int[]", "[" + repeated("1,", 60'000) + "1]") +
                       numbered("%{0} : bool = aten::eq(%list, %list)\n", 50'000)));
  EXPECT_REFUSED(64, searches.run({wide}), refusal);

  const Kernel copies =
      compile(graph_of(constant("%s", "str", '"' + std::string(8'000'000, 'a') + '"') +
                       "%list : str[] = prim::ListConstruct(" + repeated("%s,", 60'000) + "%s)"));
  EXPECT_REFUSED(1024, copies.run({wide}), refusal);
}

TEST(CallLimits, Inputs) {
  const std::vector<Tensor> parts((1 << 20) + 1, ones({1}));
  EXPECT_REFUSED(64, cat(parts), "cat: a list has more than 1048576 items");
  const auto first = [](std::span<const Tensor> inputs) { return std::vector{inputs[0]}; };
  EXPECT_REFUSED(2048, detail::trace(parts.size(), first).run({}),
                 "1048577 inputs are more than the limit of 1048576");
}

Kernel increments_each(std::size_t count) {
  return detail::trace(count, [](std::span<const Tensor> inputs) {
    for (const Tensor& input : inputs) input.add_(1);
    return std::vector<Tensor>();
  });
}

TEST(Calls, MayWriteManyInputsOfWhichSomeOverlap) {
  const Tensor all = zeros({20'000, 1});
  std::vector<Tensor> tensors = unbind(all);
  const Kernel kernel = increments_each(tensors.size());
  const auto run = [&] { kernel.run(std::vector<Argument>(tensors.begin(), tensors.end())); };
  run();
  std::ranges::reverse(tensors);
  run();
  tensors[5] = tensors[17'000];
  run();
  std::vector<double> expected(tensors.size(), 3);
  expected[19'999 - 5] = 2;
  expected[19'999 - 17'000] = 4;
  EXPECT_EQ(values(all), expected);
}

/// Without a bound on what is cached, the lengths from 1 to 1200 take 900 MiB.
[[noreturn]] void join_a_growing_list() {
  std::vector<Tensor> history{tensor({0})};
  cat(history);
  cap_resources(400);
  while (history.size() < 1200) {
    history.push_back(tensor({history.size()}));
    if (cat(history).at({-1}).to_int() + 1 != std::ssize(history)) _exit(1);
  }
  _exit(0);
}

TEST(LargeGraphs, OfEveryLengthAreNotAllKept) {
  EXPECT_EXIT(join_a_growing_list(), testing::ExitedWithCode(0), "");
}

TEST(LargeGraphs, WriteAThousandInputs) {
  const Tensor all = zeros({1000, 1});
  const std::vector<Tensor> tensors = unbind(all);
  increments_each(tensors.size()).run(std::vector<Argument>(tensors.begin(), tensors.end()));
  EXPECT_THAT(values(all), testing::Each(1));
}

TEST(LargeGraphs, TakeEachOfManyPartsFromTheirList) {
  constexpr int count = 5000;
  const Kernel kernel = compile(fmt::format(
      "graph(%x : Tensor):\n%parts : Tensor[] = aten::unbind(%x)\n{}return (%part{})",
      numbered(
          constant("%{0}", "int", "{0}") + "%part{0} : Tensor = aten::__getitem__(%parts, %{0})\n",
          count),
      count - 1));
  EXPECT_HOLDS(kernel(arange(count)), int64, count - 1);
}

TEST(LargeGraphs, TakeAsManyInputsAsTheTextMayHave) {
  constexpr int count = 1 << 16;
  const Kernel kernel = compile(
      fmt::format("graph({}%last : Tensor):\n%y : Tensor = aten::sub(%last, %0)\nreturn (%y)",
                  numbered("%{0} : Tensor,", count - 1)));
  const std::vector<Tensor> tensors = unbind(arange(count));
  const std::vector<Argument> arguments(tensors.begin(), tensors.end());
  EXPECT_HOLDS(kernel.run(arguments).at(0), int64, count - 1);
}

TEST(LargeGraphs, RunAHundredThousandNodes) {
  const Kernel kernel =
      compile(fmt::format("graph(%0 : Tensor, %x : Tensor):\n{}return (%100000)",
                          numbered("%{1} : Tensor = aten::add(%{0}, %x)\n", 100'000)));
  EXPECT_HOLDS(kernel(tensor({0, 5}), tensor({1, 2})), int64, 100'000, 200'005);
}

}  // namespace
}  // namespace ridgeline::test
