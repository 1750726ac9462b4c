#include "pass.hpp"

namespace kiln::stdlib {
namespace {

/// Whether an input's vectors are aligned wherever the output's are.
bool keeps_in_step(const Job& job, int operand, int lanes) {
  i64 differences = job.offset(operand) - job.offset(0);
  for (int axis = 0; axis < job.rank(); ++axis) differences |= job.stride(operand, axis) - job.stride(0, axis);
  return differences % lanes == 0;
}

}  // namespace

Pass::Pass(Launch& launch, const Job& job, int lanes)
    : formula_(launch.fixed(job.formula)),
      lanes_(launch.fixed(lanes)),
      caching_(launch.fixed(output_caching(job.target, job.size() * job.element_bytes(0)))) {
  operands_.reserve(job.operands());
  for (int i = 0; i < job.operands(); ++i) {
    const i64 step = job.stride(i, 0);
    const Access access = lanes == 1 ? Access::strided : access_for(job.target, step, keeps_in_step(job, i, lanes));
    operands_.push_back({i == 0 ? launch.output(job.memory(i)) : launch.input(job.memory(i)), launch.fixed(access),
                         launch.number(job.index(), step)});
  }
  for (const Term& term : job.terms) {
    const auto* scalar = std::get_if<Scalar>(&term);
    scalars_.push_back(launch.fixed(scalar != nullptr) ? std::optional(launch.number(*scalar)) : std::nullopt);
  }
}

void Pass::stage(int operand, const View<>& tile, Access access) {
  operands_[operand].tile.emplace(tile);
  operands_[operand].access = access;
}

Source Pass::source(int i) const {
  const Operand& operand = operands_[i];
  return {operand.tile.value_or(operand.memory.view()), operand.access, operand.step};
}

Val<> Pass::offset(int operand, const Span& span, const Val<>& start) const {
  return span.origin[operand] + start * source(operand).step();
}

Val<> Pass::vector_start(const Span& span, const Val<>& i) const {
  return span.first - ((span.origin[0] + span.first) & (lanes_ - 1)) + i * lanes_;
}

Val<bool> Pass::is_whole(const Span& span, const Val<>& start) const {
  Var<bool> whole = (start >= span.first) & (start + lanes_ <= span.last);
  for (int i = 1; i < std::ssize(operands_); ++i) whole &= source(i).can_read_wide(offset(i, span, start), lanes_);
  return whole;
}

std::vector<Val<>> Pass::read(const Val<bool>& condition, const Span& span, const Val<>& start) const {
  int operand = 0;
  return generate(static_cast<int>(scalars_.size()), [&](int term) -> Val<> {
    if (scalars_[term]) return broadcast(*scalars_[term], lanes_);
    ++operand;
    return source(operand).read(condition, offset(operand, span, start), lanes_);
  });
}

void Pass::write(const Val<bool>& condition, const Span& span, const Val<>& start,
                 const std::vector<Val<>>& inputs) const {
  const View<> out = memory(0);
  const Val result = cast(formula_.apply(inputs), out.dtype());
  const Caching caching = condition.lanes() == 1 && lanes_ > 1 ? caching_ : Caching::normal;
  unchecked([&] {
    out.write_if(condition, align_down(offset(0, span, start), lanes_),
                 result.lanes() == lanes_ ? result : broadcast(result, lanes_), caching);
  });
}

void Pass::run_part(const Span& span, const Val<>& start) const {
  if (lanes_ == 1) return;
  when((start + lanes_ > span.first) & (start < span.last), [&] {
    // Comparing within the vector keeps the lanes as narrow as a mask.
    const Val lane = iota(lanes_, DType::i8);
    const Val inside =
        (lane >= cast<i8>(max(span.first - start, 0))) & (lane < cast<i8>(min(span.last - start, lanes_)));
    write(inside, span, start, read(inside, span, start));
  });
}

void Pass::run_vector(const Span& span, const Val<>& start) const {
  when(is_whole(span, start), [&] { write(true, span, start, read(true, span, start)); }).otherwise([&] {
    run_part(span, start);
  });
}

void Pass::run_span(const Span& span) const {
  const Val first = vector_start(span, constant(0, span.first.dtype()));
  for (Val start : range(first, span.last, lanes_)) run_vector(span, start);
}

}  // namespace kiln::stdlib
