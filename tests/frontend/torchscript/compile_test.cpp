// TorchScript IR text: what is read, what inputs must be, and what is refused.

#include <fmt/format.h>

#include <boost/algorithm/string/replace.hpp>

#include "frontend/torchscript/samples.h"
#include "support/engine.h"

namespace ridgeline::test {
namespace {

using boost::algorithm::replace_all_copy;

/// a * (a * b), with every tensor declared as `type`.
std::string product(std::string_view type, std::string_view more_inputs = "") {
  return fmt::format(
      "graph(%a : {0},\n%b : {0}{1}):\n%ab : {0} = aten::mul(%a, %b)\n"
      "%aab : {0} = aten::mul(%a, %ab)\nreturn (%aab)",
      type, more_inputs);
}

/// A graph of %x whose `nodes`, from line 2 on, define %y.
Kernel with_nodes(std::string_view nodes) {
  return compile(fmt::format("graph(%x : Tensor):\n{}\nreturn (%y)", nodes),
                 {.source_name = "model.ir"});
}

/// x * c.
Kernel times_constant(std::string_view type, std::string_view value) {
  return with_nodes(fmt::format(
      "%c : {} = prim::Constant[value={}]()\n%y : Tensor = aten::mul(%x, %c)", type, value));
}

class TorchScript : public testing::Test {
 protected:
  Tensor a_ = tensor({1.0, 2.0, 3.0});
  Tensor b_ = tensor({4.0, 5.0, -6.0});
};

TEST_F(TorchScript, ReadsEveryWayOfDeclaringATensor) {
  for (const char* type :
       {"Float(3, strides=[1], device=cpu)", "Float(3)", "Float(SS(-2), strides=[1])",
        "Float(*, requires_grad=1, device=cuda:0)", "FloatTensor", "Tensor", "Tensor(3)"}) {
    EXPECT_HOLDS(compile(product(type))(a_, b_), float32, 4, 20, -54) << type;
  }
}

TEST_F(TorchScript, UntypedInputsPromoteAndBroadcast) {
  const Kernel kernel = compile(product("Tensor"));
  EXPECT_HOLDS(kernel(tensor({1, 2}).view({2, 1}), b_), float32, 4, 5, -6, 16, 20, -24);
  EXPECT_HOLDS(kernel(tensor({3}), tensor({5})), int64, 45);
  EXPECT_ERROR(kernel(a_, ones({2})), ValueError, "<text>:3:16: aten::mul: shapes [3] and [2]");
}

TEST_F(TorchScript, SymbolArgumentsMayBeLeftOutAndAreCheckedIfGiven) {
  const Kernel kernel = compile(product("Float(SS(-2), strides=[1])", ", %SS_2 : int"));
  EXPECT_HOLDS(kernel(a_, b_), float32, 4, 20, -54);
  EXPECT_HOLDS(kernel(a_, b_, 3), float32, 4, 20, -54);
  EXPECT_HOLDS(kernel(a_.slice(0, 2), b_.slice(0, 2), 1), float32, -54);
  EXPECT_ERROR(kernel(a_, b_, 4), ValueError, "input %SS_2: it makes SS(-2) 4, but %a makes it 3");
  EXPECT_ERROR(kernel(a_, ones({1})), ValueError, "input %b: it makes SS(-2) 1, but %a makes it 3");
  EXPECT_ERROR(kernel(a_), TypeError, "takes 2 to 3 arguments (%a, %b, %SS_2), but was given 1");

  const Kernel uses_symbol = compile(
      "graph(%x : Float(SS(-3)), %SS_3 : int):\n%y : Tensor = aten::mul(%x, %SS_3)\nreturn (%y)");
  EXPECT_HOLDS(uses_symbol(a_), float32, 3, 6, 9);
  EXPECT_HOLDS(uses_symbol(a_.slice(0, 1)), float32, 4, 6);
}

TEST_F(TorchScript, InputsThatContradictTheirDeclarationAreNamed) {
  const Kernel kernel = compile(product("Float(3)"));
  EXPECT_ERROR(kernel(a_, ones({3}, DType::float16)), TypeError,
               "input %b: it is declared float32, but is float16");
  EXPECT_ERROR(kernel(ones({4}), b_), ValueError,
               "input %a: it is declared with shape [3], but has shape [4]");
  EXPECT_ERROR(kernel(a_, 2), TypeError, "input %b: it is declared a Tensor, but is an int");
  EXPECT_ERROR(kernel(a_, Tensor()), ValueError, "input %b: the tensor is undefined");
  EXPECT_ERROR(compile(product("Float(*, *)"))(a_, b_), ValueError, "shape [*, *], but has");
}

TEST_F(TorchScript, DeclaredStridesAreOnlyAHint) {
  const Kernel kernel = compile(product("Float(3, strides=[1])"));
  EXPECT_HOLDS(kernel(a_.slice(0, {}, {}, -1), b_.slice(0, 1, 2).expand({3})), float32, 45, 20, 5);
  const Kernel writes =
      compile("graph(%x : Float(3, strides=[0])):\n%y : Tensor = aten::neg_(%x)\nreturn (%y)");
  EXPECT_HOLDS(writes(a_), float32, -1, -2, -3);
}

TEST_F(TorchScript, AStaticGraphIsCheckedAtOnce) {
  EXPECT_ERROR(compile("graph(%a : Float(5, 7), %b : Float(5, 3)):\n"
                       "%c : Tensor = aten::mul(%a, %b)\nreturn (%c)"),
               ValueError, "<text>:2:15: aten::mul: shapes [5, 7] and [5, 3] do not broadcast");
}

TEST_F(TorchScript, RunsATraceAndFreesTheSizesThatAreNotLiterals) {
  const Tensor traced = compile(traced_sample)(full({2, 3, 4}, 6.0));
  EXPECT_TRUE(same_tensor(traced, full({6, 4}, -1, DType::float16).t()));
  const Tensor other = arange(8.0).view({1, 2, 4});
  EXPECT_ERROR(compile(traced_sample)(other), ValueError, "declared with shape [2, 3, 4]");
  const Kernel dynamic = compile(traced_sample, {.dynamic = true});
  EXPECT_HOLDS(dynamic(other), float16, 1, -1, 0.5, -1.5, 0, -2, -0.5, -2.5);
  EXPECT_ERROR(dynamic(ones({2, 3, 8})), ValueError, "declared with shape [*, *, 4]");
  EXPECT_ERROR(dynamic(ones({2, 3, 4}, DType::int32)), TypeError, "declared float32");
}

TEST_F(TorchScript, RunsAScriptThatWritesItsInput) {
  const Tensor x = tensor({9, 4, 9, 8}).view({2, 2});
  EXPECT_HOLDS(compile(scripted_sample)(x, tensor({10, 20})), float32, 12, 20.5, 12, 20.25);
  EXPECT_HOLDS(x, int64, 1, 4, 1, 8);
}

TEST_F(TorchScript, AFrozenAttributeIsATensorAndATracedNumberIsNot) {
  const std::vector<Tensor> outputs = compile(frozen_sample).run({tensor({3})});
  ASSERT_EQ(outputs.size(), 2);
  EXPECT_HOLDS(outputs[0], float64, 1.5);
  EXPECT_HOLDS(outputs[1], float32, 0.75);
}

TEST_F(TorchScript, BranchesFollowEachCallsNumbers) {
  const Kernel kernel = compile(branching_sample);
  EXPECT_HOLDS(kernel(a_, 0.5, false), float32, 0.5, 1, 1.5);
  EXPECT_HOLDS(kernel(a_, 0.25, true), float32, -0.25, -0.5, -0.75);
  EXPECT_HOLDS(kernel(a_, 1, false), float32, 1, 2, 3);
  // A plan that has turned some numbers down must do so again.
  for (int turn = 0; turn < 2; ++turn) {
    EXPECT_ERROR(kernel(a_, 1.5, false), ValueError, "large, # 1.5]");
  }
  EXPECT_HOLDS(kernel(a_, 0.5, false), float32, 0.5, 1, 1.5);
}

TEST_F(TorchScript, ReadsConstants) {
  const Tensor one = ones({1}, DType::float64);
  EXPECT_HOLDS(times_constant("float", "1.0000000000000001e-05")(one), float64, 1e-5);
  EXPECT_HOLDS(times_constant("float", "-inf")(one), float64, -inf);
  EXPECT_HOLDS(times_constant("float", "-0.")(one), float64, -0.0);
  EXPECT_HOLDS(times_constant("Double()", "{1e+09}")(one), float64, 1e9);
  EXPECT_HOLDS(times_constant("Float()", "{0.1}")(one), float64, 0.1F);
  EXPECT_HOLDS(times_constant("int", "9007199254740993")(tensor({1})), int64, 9007199254740993);
  EXPECT_HOLDS(times_constant("Long()", "{7}")(tensor({3}, DType::int8)), int8, 21);
  EXPECT_ERROR(times_constant("int", "9223372036854775808"), ValueError, "is not an int");
  EXPECT_ERROR(times_constant("Float(5, 7)", "<Tensor>"), ValueError, "<Tensor> holds no data");
  EXPECT_ERROR(times_constant("Long()", "{1e+09}"), ValueError, "does not hold this tensor");
  EXPECT_ERROR(times_constant("Float(2)", " 1  2 [ CPUFloatType{2} ]"), ValueError,
               "model.ir:2:17: the text does not hold this tensor exactly");
}

TEST_F(TorchScript, ReadsTheSpellingsOfSizes) {
  const Kernel kernel = with_nodes(
      "%n : int = aten::numel(%x)\n%l : int = aten::len(%x)\n%t : Long() = prim::NumToTensor(%l)\n"
      "%d : Long() = aten::rsub(%t, %n)\n%s : Scalar = aten::ScalarImplicit(%d)\n"
      "%c : Tensor = aten::cpu(%x)\n%y : Tensor = aten::add(%c, %x, %s)");
  EXPECT_HOLDS(kernel(a_.view({1, 3})), float32, 3, 6, 9);
}

TEST_F(TorchScript, ReadsAFileHoweverItWasSaved) {
  const std::string clean = product("Float(3, strides=[1])");
  for (const std::string& text :
       {"\xEF\xBB\xBF" + clean, replace_all_copy(clean, "\n", "\r\n") + "\r\n\r\n",
        replace_all_copy(clean, "\n", " # note\r"), replace_all_copy(clean, " ", "\t"),
        replace_all_copy(clean, "\n", "  \n\n\xC2\xA0 "), replace_all_copy(clean, "%a", "%größe"),
        "# saved (by hand\n" + replace_all_copy(clean, "\n", " # \"a.py\":1 [\n") + " # end",
        "with prim::TensorExprGroup_0 = " + clean}) {
    EXPECT_HOLDS(compile(text)(a_, b_), float32, 4, 20, -54) << text;
  }
  EXPECT_ERROR(compile(std::string("\xFF\xFEg\0r\0", 6)), ValueError, "not UTF-8");
}

TEST_F(TorchScript, ErrorsGiveFileLineAndColumn) {
  const std::pair<const char*, const char*> cases[] = {
      {"  %y : Tensor = aten::matmul(%x, %x)", "2:17: aten::matmul is not supported; see"},
      {"\r\n\r\n%ÿ : Tensor = aten::neg(%z)", "4:25: %z is not defined"},
      {"%x : Tensor = aten::neg(%x)", "2:1: %x is defined twice"},
      {"%y : Tensor = aten::mul(%x %x)", R"-(2:28: expected "," or ")", but found "%x")-"},
      {"%y : Tensor = neg(%x)", "2:15: expected an operator"},
      {"%y : Tensor = aten::mul(%x)", "2:15: aten::mul: other is missing"},
      {"%y : Float(${dim}) = aten::neg(%x)", "2:12: expected a 64-bit integer, but found \"$\";"},
      {"%y : Float(-1) = aten::neg(%x)", "2:12: a size is 0 or more"},
      {"%y : Tensor, %z : Tensor = aten::neg(%x)", "2:28: aten::neg has one result, not 2"},
      {"%s : str = prim::Constant[value=\"a\"]()\n%y : Tensor = aten::t(%s)",
       "3:15: aten::t: input must be a Tensor, but is %s, a str"},
      {"%f : Function = prim::Constant[name=\"f\"]()\n%y : Tensor = prim::CallFunction(%f, %x)",
       "3:15: the text lacks the body of \"f\"; print .inlined_graph"},
      {"%c : bool = aten::Bool(%x)\n= prim::If(%c) block0(): -> () block1(): -> ()",
       "3:12: prim::If depends on a tensor's data"}};
  for (const auto& item : cases) {
    EXPECT_ERROR(with_nodes(item.first), Error, std::string("model.ir:") + item.second);
  }
  EXPECT_ERROR(compile(""), ValueError, "<text>:1:1: expected \"graph\", but the text ends here");
  EXPECT_ERROR(compile(product("ComplexFloat(3)")), TypeError, "1:7: input %a has the type");
}

constexpr std::string_view samples[] = {traced_sample, scripted_sample, frozen_sample,
                                        branching_sample};

TEST_F(TorchScript, EveryTruncationIsRefusedWithAPosition) {
  for (const std::string_view sample : samples) {
    for (std::size_t length = 0; length < sample.size(); ++length) {
      // A copy of its own, so that a sanitizer sees a read past the end.
      const std::vector<char> text(sample.begin(), sample.begin() + length);
      ASSERT_THAT([&] { compile({text.data(), length}); },
                  testing::ThrowsMessage<ValueError>(testing::StartsWith("<text>:")));
    }
  }
}

TEST_F(TorchScript, DamagedTextRunsOrGivesATypedError) {
  const Tensor x = ones({2, 3, 4});
  const std::vector<Argument> arguments[] = {{x}, {x, x}, {x}, {x, 0.5, true}};
  Random random(1);
  int ran = 0;
  for (int i = 0; i < case_count(3000); ++i) {
    std::string text(samples[i % 4]);
    const auto place = [&] { return random.between(0, std::ssize(text) - 1); };
    if (const std::size_t at = text.find('%', place()); at != std::string::npos && i % 3 != 0) {
      text.replace(at, 3, text.substr(text.rfind('%', std::max<std::int64_t>(place(), 6)), 3));
    } else {
      const char byte = random.pick(std::string_view("0159-*?()[]{},\"\\ \n\xFF"));
      text[place()] = byte;
    }
    try {
      compile(text).run(arguments[i % 4]);
      ++ran;
    } catch (const Error& error) {
      ASSERT_THAT(error.what(), testing::Not(testing::HasSubstr("internal error"))) << text;
    }
  }
  EXPECT_GT(ran, 0);
}

TEST_F(TorchScript, LimitsAreErrors) {
  const auto repeated = [](std::string_view text, int count) {
    std::string all;
    for (int i = 0; i < count; ++i) all += fmt::format(fmt::runtime(text), i, i + 1);
    return all;
  };
  EXPECT_ERROR(compile(product("Float(" + repeated("1, ", 32) + "1)")), ValueError, "limit of 32");
  EXPECT_ERROR(compile(product("Float(4294967296, 4294967296)")), ValueError, "overflows");
  EXPECT_ERROR(compile(std::string((64 << 20) + 1, ' ')), ValueError, "more than the limit");
  EXPECT_ERROR(with_nodes(repeated("= prim::If(%x) block0():\n", 5000)), ValueError, "64 deep");
  const auto nested = [&](int depth) {
    return with_nodes("%0 : Tensor = aten::neg(%x)\n" +
                      repeated("%{1} : Any = prim::TupleConstruct(%{0}, %{0})\n", depth) +
                      fmt::format("%y : Any = prim::TupleConstruct(%{})", depth));
  };
  EXPECT_ERROR(nested(40).run({a_}), ValueError, "lists nest more than 32 deep");
  EXPECT_ERROR(nested(30).run({a_}), ValueError, "more than 1048576 outputs");

  const Kernel chain = with_nodes("%0 : Tensor = aten::clone(%x)\n" +
                                  repeated("%{1} : Tensor = aten::add(%{0}, %x)\n", 1998) +
                                  "%y : Tensor = aten::add(%1998, %x)");
  EXPECT_HOLDS(chain(a_), float32, 2000, 4000, 6000);
}

}  // namespace
}  // namespace ridgeline::test
