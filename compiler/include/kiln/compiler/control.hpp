// Control flow on the device. C++'s own `if` and `for` run while recording; these run in the kernel.
//
//   when(i < n, [&] { y[i] = 1; }).otherwise([&] { exit_thread(); });
//   Val safe = when(i < n, [&] { return x[i]; }).otherwise([&] { return 0; });
//   for (Val k : range(0, n, 4)) when(x[k] < 0, [&] { break_loop(); });
#pragma once

#include "kiln/compiler/operators.hpp"

namespace kiln {
namespace detail {

/// A recorded `if`, whose arms are recorded one after the other.
class Branch {
 public:
  /// Enters the first arm.
  explicit Branch(const Operand& condition);
  Branch(const Branch&) = delete;
  ~Branch();

  void leave_arm() const;
  void enter_second_arm();
  /// Leaves the second arm, and gives what the arm that ran yielded.
  Handle merge(const Operand& first, const Operand& second) const;

  const Site site;

 private:
  Handle branch_;
  bool has_second_arm_ = false;
};

/// A recorded counting loop.
class CountingLoop {
 public:
  CountingLoop(const Operand& start, const Operand& stop, const Operand& step, Site site);
  CountingLoop(const CountingLoop&) = delete;
  ~CountingLoop();

  Handle enter();
  void leave();

 private:
  Operand start_, stop_, step_;
  Site site_;
  bool is_open_ = false;
};

void enter_endless_loop(Site site);
void leave_scope();
void jump(ir::Op op, Site site);

/// Sets a mode of the recording for as long as it lives.
class ModeGuard {
 public:
  enum class Mode { unchecked, fast_math };

  explicit ModeGuard(Mode mode);
  ModeGuard(const ModeGuard&) = delete;
  ~ModeGuard() { flag_ = before_; }

 private:
  bool& flag_;
  bool before_;
};

}  // namespace detail

/// What `when` returns if its first arm gives a value: the second arm must give one too.
template <class First>
class [[nodiscard]] When {
 public:
  template <class F>
  When(const Operand& condition, F& then) : branch_(condition), first_(then(), condition.site) {
    branch_.leave_arm();
  }

  template <class F>
  auto otherwise(F&& alternative) && {
    using Second = std::remove_cvref_t<decltype(alternative())>;
    branch_.enter_second_arm();
    return ValOf<First, Second>(branch_.merge(first_, {alternative(), branch_.site}));
  }

 private:
  detail::Branch branch_;
  Operand first_;
};

template <>
class When<void> {
 public:
  template <class F>
  When(const Operand& condition, F& then) : branch_(condition) {
    then();
    branch_.leave_arm();
  }

  template <class F>
  void otherwise(F&& alternative) && {
    branch_.enter_second_arm();
    alternative();
    branch_.leave_arm();
  }

 private:
  detail::Branch branch_;
};

template <class F>
auto when(const Operand& condition, F&& then) {
  return When<std::remove_cvref_t<decltype(then())>>(condition, then);
}

/// `a && b()`: records `b` so that it runs only where `a` holds.
template <class F>
Val<bool> and_then(const Operand& a, F&& b) {
  return when(a, b).otherwise([] { return false; });
}

/// `a || b()`.
template <class F>
Val<bool> or_else(const Operand& a, F&& b) {
  return when(a, [] { return true; }).otherwise(b);
}

/// What `range` returns. A range-based `for` goes round it once, recording the body.
template <class T>
class [[nodiscard]] Range {
 public:
  struct End {};
  class Iterator {
   public:
    explicit Iterator(detail::CountingLoop& loop) : loop_(&loop), counter_(loop.enter()) {}

    Val<T> operator*() const { return Val<T>(counter_); }
    void operator++() { std::exchange(loop_, nullptr)->leave(); }
    bool operator!=(End) const { return loop_ != nullptr; }

   private:
    detail::CountingLoop* loop_;
    Handle counter_;
  };

  Range(const Operand& start, const Operand& stop, const Operand& step, Site site) : loop_(start, stop, step, site) {}

  Iterator begin() { return Iterator(loop_); }
  End end() const { return {}; }

 private:
  detail::CountingLoop loop_;
};

/// `start, start + step, ...` short of `stop`, in the type of the device values among them, or else i64. A literal step
/// may be negative; one that is known only on the device runs nothing unless it is positive.
template <AnyValue Start, AnyValue Stop, AnyValue Step = int>
auto range(const Start& start, const Stop& stop, const Step& step = 1, Site site = Site::here()) {
  using Counter = typename detail::FirstElement<i64, Start, Stop, Step>::type;
  return Range<Counter>({start, site}, {stop, site}, {step, site}, site);
}

template <AnyValue Stop>
auto range(const Stop& stop, Site site = Site::here()) {
  return range(0, stop, 1, site);
}

inline void break_loop(Site site = Site::here()) { detail::jump(ir::Op::break_loop, site); }
inline void continue_loop(Site site = Site::here()) { detail::jump(ir::Op::continue_loop, site); }
inline void exit_thread(Site site = Site::here()) { detail::jump(ir::Op::exit, site); }

/// Runs `body` for as long as `condition()` holds.
template <class Condition, class Body>
void while_loop(Condition&& condition, Body&& body, Site site = Site::here()) {
  static_assert(!DeviceValue<std::remove_cvref_t<Condition>>,
                "the condition is tested in every round, so pass a function: `while_loop([&] { return i < n; }, ...)`");
  detail::enter_endless_loop(site);
  when({!Val<bool>(condition(), site), site}, [&] { break_loop(site); });
  body();
  detail::leave_scope();
}

/// `switch_on(v).on(0, f).on({1, 2}, g).otherwise(h)`. Cases are distinct integers, and none falls through.
class Switch {
 public:
  explicit Switch(const Operand& value) : value_(value, value.site), matched_(false, value.site) {}

  template <class F>
  Switch& on(std::initializer_list<i64> cases, F&& body, Site site = Site::here()) {
    when(match(cases, site), body).otherwise([] {});
    return *this;
  }
  template <class F>
  Switch& on(i64 single_case, F&& body, Site site = Site::here()) {
    return on({single_case}, body, site);
  }
  template <class F>
  void otherwise(F&& body, Site site = Site::here()) {
    when({matched_, site}, [] {}).otherwise(body);
  }

 private:
  Operand match(std::initializer_list<i64> cases, Site site);

  Val<Dyn> value_;
  Var<bool> matched_;
  std::vector<i64> cases_;
};

inline Switch switch_on(const Operand& value) { return Switch(value); }

/// Records `body` without bounds checks. A bad access is then undefined, except on the interpreter, which reports it.
template <class F>
decltype(auto) unchecked(F&& body) {
  const detail::ModeGuard guard(detail::ModeGuard::Mode::unchecked);
  return body();
}

/// Records `body` with leave to fuse, reorder and approximate its float arithmetic.
template <class F>
decltype(auto) fast_math(F&& body) {
  const detail::ModeGuard guard(detail::ModeGuard::Mode::fast_math);
  return body();
}

}  // namespace kiln
