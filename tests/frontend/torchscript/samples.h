// Graphs as PyTorch 2.14 prints them, without most of their source comments.
#pragma once

#include <string_view>

namespace ridgeline::test {

/// The trace of `(1 - x.view(x.size(0) * x.size(1), 4) / x.size(1)).t().half()`.
inline constexpr std::string_view traced_sample =
    R"(graph(%x : Float(2, 3, 4, strides=[12, 4, 1], requires_grad=0, device=cpu)):
  %1 : int = prim::Constant[value=0]() # model.py:14:0
  %2 : int = aten::size(%x, %1), scope: __module.head # model.py:14:0
  %3 : Long(device=cpu) = prim::NumToTensor(%2)
  %4 : int = prim::Constant[value=1]()
  %5 : int = aten::size(%x, %4)
  %6 : Long(device=cpu) = prim::NumToTensor(%5)
  %7 : Long(requires_grad=0, device=cpu) = aten::mul(%3, %6)
  %8 : int = aten::Int(%7)
  %9 : int = prim::Constant[value=4]()
  %10 : int[] = prim::ListConstruct(%8, %9)
  %11 : Float(6, 4, strides=[4, 1], requires_grad=0, device=cpu) = aten::view(%x, %10)
  %12 : int = prim::Constant[value=1]()
  %13 : int = aten::size(%x, %12)
  %14 : Long(device=cpu) = prim::NumToTensor(%13)
  %15 : Float(6, 4, strides=[4, 1], requires_grad=0, device=cpu) = aten::div(%11, %14)
  %16 : int = prim::Constant[value=1]()
  %17 : int = prim::Constant[value=1]()
  %18 : Float(6, 4, strides=[4, 1], requires_grad=0, device=cpu) = aten::rsub(%15, %16, %17)
  %19 : Float(4, 6, strides=[1, 4], requires_grad=0, device=cpu) = aten::t(%18)
  %20 : int = prim::Constant[value=5]()
  %21 : bool = prim::Constant[value=0]()
  %22 : bool = prim::Constant[value=0]()
  %23 : NoneType = prim::Constant()
  %24 : Half(4, 6, strides=[1, 4], requires_grad=0, device=cpu) = aten::to(%19, %20, %21, %22, %23)
  return (%24))";

/// The script of `x[:, 0] = 1.5; return 2 / x + y`.
inline constexpr std::string_view scripted_sample = R"(graph(%x.1 : Tensor,
      %y.1 : Tensor):
  %14 : bool = prim::Constant[value=0]()
  %7 : NoneType = prim::Constant()
  %6 : int = prim::Constant[value=1]()
  %2 : float = prim::Constant[value=1.5]()
  %4 : int = prim::Constant[value=0]()
  %18 : int = prim::Constant[value=2]()
  %9 : Tensor = aten::slice(%x.1, %4, %7, %7, %6)
  %11 : Tensor = aten::select(%9, %6, %4)
  %12 : int = prim::dtype(%11)
  %13 : Device = prim::device(%11)
  %15 : Tensor = aten::tensor(%2, %12, %13, %14)
  %17 : Tensor = aten::copy_(%11, %15, %14)
  %20 : Tensor = aten::reciprocal(%x.1)
  %21 : Tensor = aten::mul(%20, %18)
  %24 : Tensor = aten::add(%21, %y.1, %6)
  return (%24))";

/// The form of a frozen trace of `x * self.k, x * 0.25`, where k is a 0-dim float64 buffer.
inline constexpr std::string_view frozen_sample = R"(graph(%self.1 : __torch__.___torch_mangle_6.M,
      %x : Tensor):
  %8 : Tensor = prim::Constant[value={0.25}]()
  %self.k : Double(requires_grad=0, device=cpu) = prim::Constant[value={0.5}]()
  %5 : Tensor = aten::mul(%x, %self.k)
  %9 : Tensor = aten::mul(%x, %8)
  %10 : (Tensor, Tensor) = prim::TupleConstruct(%5, %9)
  return (%10))";

/// The form of a script that checks its argument, and then branches on another.
inline constexpr std::string_view branching_sample =
    R"(graph(%x : Tensor, %p : float, %flip : bool):
  %one : float = prim::Constant[value=1.]()
  %text : str = prim::Constant[value="p is \"too\" large, # {}]"]()
  %class : str = prim::Constant[value="builtins.ValueError"]()
  %large : bool = aten::gt(%p, %one)
   = prim::If(%large)
    block0():
      %message : str = aten::format(%text, %p)
       = prim::RaiseException(%message, %class)
      -> ()
    block1():
      -> ()
  %y : Tensor = prim::If(%flip)
    block0():
      %negated : Tensor = aten::neg(%x)
      -> (%negated)
    block1():
      -> (%x)
  %z : Tensor = aten::mul(%y, %p)
  return (%z))";

}  // namespace ridgeline::test
