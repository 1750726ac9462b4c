// Buffers of plain structs, laid out as on the host. Each field is an ordinary strided tensor, so bounds checks,
// atomics and the library all work on it.
//
//   struct Particle { std::array<f32, 3> position; f32 mass; };
//
//   void lift(OutStructs<Particle> particles) {
//     particles[&Particle::position](global_id(), 2) += 1 / particles[&Particle::mass][global_id()];
//   }
//
//   Structs<Particle> particles(client, host_particles);
//   client.launch<lift>(grid, particles);
//   std::vector<Particle> lifted = particles.read();
#pragma once

#include "kiln/runtime/client.hpp"

namespace kiln {
namespace detail {

/// A number, or an array of numbers, within a struct.
struct StructField {
  i64 offset;  // in bytes
  DType dtype;
  Shape shape;
};

/// The number that a field is made of: itself, an enum's underlying type, or an array's element.
template <class T>
struct NumberIn : std::conditional_t<std::is_enum_v<T>, std::underlying_type<T>, std::type_identity<T>> {
  static void add_extents(Shape& /*shape*/) {}
};
template <class T, std::size_t Count>
struct NumberIn<std::array<T, Count>> : NumberIn<T> {
  static void add_extents(Shape& shape) {
    shape.push_back(Count);
    NumberIn<T>::add_extents(shape);
  }
};

template <class T>
concept NumberField = HostScalar<typename NumberIn<T>::type>;

inline i64 bytes_between(const void* whole, const void* part) {
  return static_cast<const char*>(part) - static_cast<const char*>(whole);
}

template <class T>
void list_fields(const void* whole, const T& part, std::vector<StructField>& fields) {
  if constexpr (NumberField<T>) {
    fields.push_back({bytes_between(whole, &part), dtype_of<typename NumberIn<T>::type>, {}});
    NumberIn<T>::add_extents(fields.back().shape);
  } else {
    static_assert(
        std::is_class_v<T> && std::is_aggregate_v<T> && std::is_trivially_copyable_v<T> && !TupleLike<T>,
        "the fields of a struct in a buffer are numbers, enums, std::arrays of those, and other such structs");
    std::apply([&](const auto&... inner) { (list_fields(whole, inner, fields), ...); }, tie_fields(part));
  }
}

/// In order, with those of nested structs in their place.
template <class T>
std::vector<StructField> fields_of() {
  const T sample{};
  std::vector<StructField> fields;
  list_fields(&sample, sample, fields);
  return fields;
}

std::vector<Tensor> view_fields(const Tensor& rows, i64 struct_bytes, const std::vector<StructField>& fields);

/// A tensor or a view for each field of `T`. `Field<N>` is the type of one whose numbers are `N`s.
template <class T, class Item, template <class> class Field>
class FieldViews {
 public:
  explicit FieldViews(std::vector<Item> items) : items_(std::move(items)) {}

  auto size() const { return items_.front().extent(0); }

  /// The field of every struct: axis 0 picks the struct, and an array's axes follow. A nested struct is indexed again.
  template <class Member>
  auto operator[](Member T::* member) const {
    const T sample{};
    auto first = items_.begin();
    for (const StructField& field : fields_of<T>()) first += field.offset < bytes_between(&sample, &(sample.*member));
    if constexpr (NumberField<Member>) {
      return Field<typename NumberIn<Member>::type>(*first);
    } else {
      return FieldViews<Member, Item, Field>({first, first + fields_of<Member>().size()});
    }
  }

  const std::vector<Item>& fields() const { return items_; }

 private:
  std::vector<Item> items_;
};

template <class>
using AnyTensor = Tensor;

}  // namespace detail

/// Structs in a device's memory: a cheap, shared handle. Indexing it with a member gives a Tensor.
template <class T>
class Structs : public detail::FieldViews<T, Tensor, detail::AnyTensor> {
 public:
  Structs(const Client& client, const std::vector<T>& values)
      : Structs(client.upload_bytes(values.data(), DType::u8, {values.size(), sizeof(T)})) {}
  /// Each row of a u8 tensor, as one struct.
  explicit Structs(const Tensor& rows)
      : Structs::FieldViews(detail::view_fields(rows, sizeof(T), detail::fields_of<T>())), rows_(rows) {}

  i64 size() const { return rows_.shape()[0]; }

  /// Waits for the work before it.
  std::vector<T> read() const {
    std::vector<T> values(size());
    rows_.read_bytes(values.data());
    return values;
  }

 private:
  Tensor rows_;
};

/// As a kernel's parameters, these take a `Structs<T>`. Indexing them with a member gives an `In` or an `Out`.
template <class T>
using InStructs = detail::FieldViews<T, AnyView, In>;
template <class T>
using OutStructs = detail::FieldViews<T, AnyView, Out>;

template <class T, template <class> class Field>
struct Parameter<detail::FieldViews<T, AnyView, Field>> {
  using Host = detail::FieldViews<T, Tensor, detail::AnyTensor>;

  static void bind(Binder& binder, const Host& host) {
    for (const Tensor& field : host.fields()) Parameter<Field<Dyn>>::bind(binder, field);
  }
  static auto take(Arguments& arguments, const Host& host) {
    const auto view = [&](int) -> AnyView { return arguments.tensor(); };
    return detail::FieldViews<T, AnyView, Field>(generate(static_cast<int>(host.fields().size()), view));
  }
};

}  // namespace kiln
