// Atomic ops on 32-bit and 64-bit elements of tensors and shared arrays. Each gives what the element held before.
//
//   atomic_add(histogram[bin], 1);
//   atomic_store(ready[0], 1, MemoryOrder::release);
#pragma once

#include "kiln/compiler/view.hpp"

namespace kiln {

using ir::MemoryOrder;
using ir::MemoryScope;

/// `MemoryOrder::acquire`, or `{MemoryOrder::acquire, MemoryScope::group}`.
struct Ordering {
  Ordering(MemoryOrder order = MemoryOrder::relaxed, MemoryScope scope = MemoryScope::device)
      : order(order), scope(scope) {}

  MemoryOrder order;
  MemoryScope scope;
};

namespace detail {
Handle atomic(ir::AtomicKind kind, const Place& place, const std::optional<Operand>& value, Ordering ordering);
Handle compare_exchange(const Place& place, const Operand& expected, const Operand& desired, Ordering ordering);
}  // namespace detail

// clang-format off
template <class T> Val<T> atomic_add(Element<T>&& at, const Operand& v, Ordering o = {}) { return Val<T>(detail::atomic(ir::AtomicKind::add, at.place(), v, o)); }
template <class T> Val<T> atomic_min(Element<T>&& at, const Operand& v, Ordering o = {}) { return Val<T>(detail::atomic(ir::AtomicKind::min, at.place(), v, o)); }
template <class T> Val<T> atomic_max(Element<T>&& at, const Operand& v, Ordering o = {}) { return Val<T>(detail::atomic(ir::AtomicKind::max, at.place(), v, o)); }
template <class T> Val<T> atomic_and(Element<T>&& at, const Operand& v, Ordering o = {}) { return Val<T>(detail::atomic(ir::AtomicKind::bit_and, at.place(), v, o)); }
template <class T> Val<T> atomic_or(Element<T>&& at, const Operand& v, Ordering o = {}) { return Val<T>(detail::atomic(ir::AtomicKind::bit_or, at.place(), v, o)); }
template <class T> Val<T> atomic_xor(Element<T>&& at, const Operand& v, Ordering o = {}) { return Val<T>(detail::atomic(ir::AtomicKind::bit_xor, at.place(), v, o)); }
template <class T> Val<T> atomic_exchange(Element<T>&& at, const Operand& v, Ordering o = {}) { return Val<T>(detail::atomic(ir::AtomicKind::exchange, at.place(), v, o)); }
template <class T> Val<T> atomic_load(Element<T>&& at, Ordering o = {}) { return Val<T>(detail::atomic(ir::AtomicKind::load, at.place(), std::nullopt, o)); }
template <class T> void atomic_store(Element<T>&& at, const Operand& v, Ordering o = {}) { detail::atomic(ir::AtomicKind::exchange, at.place(), v, o); }
// clang-format on

/// Stores `desired` if the element's bits are those of `expected`.
template <class T>
Val<T> compare_exchange(Element<T>&& at, const Operand& expected, const Operand& desired, Ordering ordering = {}) {
  return Val<T>(detail::compare_exchange(at.place(), expected, desired, ordering));
}

void fence(Ordering ordering = MemoryOrder::acq_rel, Site site = Site::here());

}  // namespace kiln
