// Vector arithmetic as ordinary C++ expressions, for code that is mostly formulas.
#pragma once

#include <llvm/IR/Intrinsics.h>

#include <functional>
#include <initializer_list>
#include <span>

#include "codegen/control.h"

namespace ridgeline::codegen {

/// A vector of floats, of signed integers or of comparisons' results. No operation is contracted.
struct Lanes {
  /// Another vector of the same type, or a number to spread over one.
  class Term {
   public:
    Term(Lanes lanes) : vector_(lanes.value) {}
    Term(double number) : number_(number) {}
    llvm::Value* like(const Lanes& other) const {
      if (vector_ != nullptr) return vector_;
      llvm::Type* const type = other.value->getType();
      return other.is_real()
                 ? llvm::ConstantFP::get(type, number_)
                 : llvm::ConstantInt::getSigned(type, static_cast<std::int64_t>(number_));
    }

   private:
    llvm::Value* vector_ = nullptr;
    double number_ = 0;
  };

  Builder* b;
  llvm::Value* value;

  bool is_real() const { return value->getType()->isFPOrFPVectorTy(); }
  int bits() const { return static_cast<int>(value->getType()->getScalarSizeInBits()); }
  Lanes with(llvm::Value* other) const { return {b, other}; }
  Lanes like(Term term) const { return with(term.like(*this)); }

  Lanes operator+(Term y) const { return binary(Op::FAdd, Op::Add, y); }
  Lanes operator-(Term y) const { return binary(Op::FSub, Op::Sub, y); }
  Lanes operator*(Term y) const { return binary(Op::FMul, Op::Mul, y); }
  Lanes operator/(Term y) const { return binary(Op::FDiv, Op::SDiv, y); }
  Lanes operator&(Term y) const { return binary(Op::And, Op::And, y); }
  Lanes operator|(Term y) const { return binary(Op::Or, Op::Or, y); }
  Lanes operator<<(Term y) const { return binary(Op::Shl, Op::Shl, y); }
  Lanes operator>>(Term y) const { return binary(Op::AShr, Op::AShr, y); }
  Lanes unsigned_shift(Term y) const { return binary(Op::LShr, Op::LShr, y); }
  Lanes operator!() const { return with(b->CreateNot(value)); }
  Lanes operator-() const { return with(is_real() ? b->CreateFNeg(value) : b->CreateNeg(value)); }
  Lanes operator<(Term y) const { return compare(Is::FCMP_OLT, Is::ICMP_SLT, y); }
  Lanes operator>(Term y) const { return compare(Is::FCMP_OGT, Is::ICMP_SGT, y); }
  Lanes equals(Term y) const { return compare(Is::FCMP_OEQ, Is::ICMP_EQ, y); }
  Lanes is_nan() const { return with(b->CreateFCmpUNO(value, value)); }

  Lanes intrinsic(llvm::Intrinsic::ID id, std::initializer_list<Term> others = {}) const {
    llvm::SmallVector<llvm::Value*, 3> arguments{value};
    for (const Term& other : others) arguments.push_back(other.like(*this));
    return with(b->CreateIntrinsic(id, {value->getType()}, arguments));
  }
  /// this * y + z, rounded once.
  Lanes fma(Term y, Term z) const { return intrinsic(llvm::Intrinsic::fma, {y, z}); }
  Lanes abs() const { return intrinsic(llvm::Intrinsic::fabs); }
  Lanes with_sign_of(Lanes y) const { return intrinsic(llvm::Intrinsic::copysign, {y}); }

  /// This, but `other` in the lanes where `condition` holds.
  Lanes unless(Lanes condition, Term other) const {
    return with(b->CreateSelect(condition.value, other.like(*this), value));
  }
  /// The same, where `other` runs only if there is such a lane.
  Lanes unless_any(Lanes condition, const std::function<Lanes()>& other,
                   Likelihood likelihood = Likelihood::unknown) const {
    const auto mend = [&] { return Values{unless(condition, other()).value}; };
    return with(when(*b, b->CreateOrReduce(condition.value), mend, {value}, likelihood)[0]);
  }
  Lanes unless_rarely(Lanes condition, const std::function<Lanes()>& other) const {
    return unless_any(condition, other, Likelihood::rare);
  }
  /// These keep NaN.
  Lanes at_least(Term bound) const { return unless(*this < bound, bound); }
  Lanes at_most(Term bound) const { return unless(*this > bound, bound); }

  /// Each lane converted to `element`, by one of LLVM's casts.
  Lanes cast(llvm::Instruction::CastOps how, llvm::Type* element) const {
    return with(b->CreateCast(how, value, vector_of(element, lanes_of(value))));
  }
  /// The same bits as integers, or as floats.
  Lanes reinterpreted() const {
    llvm::Type* const real = bits() == 32 ? b->getFloatTy() : b->getDoubleTy();
    return cast(llvm::Instruction::BitCast, is_real() ? b->getIntNTy(bits()) : real);
  }

  /// c[0] + c[1] * this + c[2] * this * this + ...
  Lanes polynomial(std::span<const double> c) const {
    Lanes sum = like(c.back());
    for (std::size_t i = c.size() - 1; i-- > 0;) sum = sum.fma(*this, c[i]);
    return sum;
  }

 private:
  using Op = llvm::Instruction::BinaryOps;
  using Is = llvm::CmpInst::Predicate;

  Lanes binary(Op on_floats, Op on_integers, Term y) const {
    return with(b->CreateBinOp(is_real() ? on_floats : on_integers, value, y.like(*this)));
  }
  Lanes compare(Is on_floats, Is on_integers, Term y) const {
    return with(b->CreateCmp(is_real() ? on_floats : on_integers, value, y.like(*this)));
  }
};

}  // namespace ridgeline::codegen
