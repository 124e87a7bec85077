// HeapOptional holds an optional value in the space of one pointer while the value is absent.
#pragma once

#include <memory>
#include <optional>
#include <utility>

namespace tensorcmp {

// It is used and copied as std::optional is, and converts to and from one.
template <class T>
class HeapOptional {
 public:
  // NOLINTBEGIN(google-explicit-constructor): std::optional's conversions are implicit too.
  HeapOptional() = default;
  HeapOptional(std::nullopt_t /*none*/) {}
  HeapOptional(T value) : value_(std::make_unique<T>(std::move(value))) {}
  HeapOptional(std::optional<T> value) {
    if (value) emplace(*std::move(value));
  }
  operator std::optional<T>() const { return value_ ? std::optional(*value_) : std::nullopt; }
  // NOLINTEND(google-explicit-constructor)

  HeapOptional(const HeapOptional& other) {
    if (other) emplace(*other);
  }
  HeapOptional(HeapOptional&&) noexcept = default;
  HeapOptional& operator=(HeapOptional other) noexcept {
    // References to the value stay valid, as they do with std::optional.
    if (value_ && other) {
      *value_ = std::move(*other);
    } else {
      value_ = std::move(other.value_);
    }
    return *this;
  }
  ~HeapOptional() = default;

  // NOLINTBEGIN(readability-identifier-naming): these are std::optional's names.
  bool has_value() const { return value_ != nullptr; }
  explicit operator bool() const { return has_value(); }
  bool operator==(std::nullopt_t /*none*/) const { return !has_value(); }
  T& operator*() { return *value_; }
  const T& operator*() const { return *value_; }
  T* operator->() { return value_.get(); }
  const T* operator->() const { return value_.get(); }
  T& value() { return value_ ? *value_ : throw std::bad_optional_access(); }
  const T& value() const { return value_ ? *value_ : throw std::bad_optional_access(); }
  T value_or(T other) const { return value_ ? *value_ : std::move(other); }

  template <class... Arguments>
  T& emplace(Arguments&&... arguments) {
    value_ = std::make_unique<T>(std::forward<Arguments>(arguments)...);
    return *value_;
  }
  void reset() { value_.reset(); }
  // NOLINTEND(readability-identifier-naming)

 private:
  std::unique_ptr<T> value_;
};

}  // namespace tensorcmp
