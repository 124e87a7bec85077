// Lets a test act, wait or throw in the middle of a comparison.
#pragma once

#include <functional>

#include "client/lib/tensor.h"

namespace tensorcmp {

class HookedSource final : public Source {
 public:
  HookedSource(std::shared_ptr<const Source> source, std::function<void()> hook)
      : source_(std::move(source)), hook_(std::move(hook)) {}

  absl::StatusOr<Bytes> Read(int64_t first, int64_t count) const override {
    hook_();
    return source_->Read(first, count);
  }

 private:
  std::shared_ptr<const Source> source_;
  std::function<void()> hook_;
};

// Has `hook` called before every read of a tensor in host memory.
inline void BeforeEachRead(Tensor& tensor, std::function<void()> hook) {
  tensor.source = std::make_shared<HookedSource>(tensor.source, std::move(hook));
}

}  // namespace tensorcmp
