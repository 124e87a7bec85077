// Shows only some of a report's tensors, or the worst first.
#pragma once

#include "client/lib/results.h"

namespace tensorcmp {

struct Selection {
  bool is_everything() const { return !failures_only && sort == nullptr && !top; }

  bool failures_only = false;
  const Figure* sort = nullptr;  // With `top` alone, tensors go by their shares of their limits.
  std::optional<int64_t> top;
};

// The verdict and the total stay those of the whole report, which must outlive the view.
class SelectedView final : public ReportView {
 public:
  SelectedView(const ReportView& whole, const Selection& selection);

  const Report& head() const override { return whole_.head(); }
  size_t size() const override { return positions_.size(); }
  std::shared_ptr<const v1::Summary> summary(size_t index) const override {
    return whole_.summary(positions_[index]);
  }
  void ForEachBatch(size_t index, absl::FunctionRef<void(const Mismatches&)> visit) const override {
    whole_.ForEachBatch(positions_[index], visit);
  }
  absl::Status status() const override { return whole_.status(); }
  const ReportView& whole() const override { return whole_; }
  const Figure* sorted_by() const override { return sort_; }

 private:
  const ReportView& whole_;
  const Figure* sort_;
  std::vector<size_t> positions_;
};

}  // namespace tensorcmp
