// Defines gates and the figures that they can name.
#pragma once

#include <algorithm>
#include <optional>
#include <string>
#include <vector>

#include "base/status.h"
#include "tensorcmp/v1/report.pb.h"

namespace tensorcmp {

// The table of figures is read from report.proto, so a figure added there can be gated at once.
struct Figure {
  std::string name;  // It is the JSON name, with "total." before the figures of a whole request.
  bool is_total;
  const google::protobuf::FieldDescriptor* parent;  // It is null for a top-level field.
  const google::protobuf::FieldDescriptor* field;

  // `message` is a Total if is_total, and otherwise a Summary.
  std::optional<double> In(const google::protobuf::Message& message) const;
  // Returns how far a value is from that of two equal tensors, in proportion to their error.
  double ErrorOf(double value) const;
};

const std::vector<Figure>& Figures();
// Returns null if no figure has that name.
const Figure* FindFigure(std::string_view name);

// Its error lists the figures.
absl::StatusOr<const Figure*> ParseFigure(std::string_view name);

// Returns the number of elements that are not masked.
inline int64_t ComparedCount(const v1::Summary& summary) {
  return summary.element_count() -
         std::clamp<int64_t>(summary.masked_count(), 0,
                             std::max<int64_t>(summary.element_count(), 0));
}

// A gate is a bound on a figure, such as "cosine>=0.995".
class Gate {
 public:
  static absl::StatusOr<Gate> Parse(std::string_view text);

  bool is_total() const { return figure_->is_total; }
  template <class Figures>
  bool is_on() const {
    return figure_->field->containing_type() == Figures::descriptor();
  }
  v1::GateResult Apply(const google::protobuf::Message& message) const;
  // Returns how much of its limit a value uses: 0 at best, and 1 at the limit. A gate that does not
  // bound an error, such as finiteCount>0, has no share.
  std::optional<double> ShareOfLimit(double value) const;

 private:
  std::string text_;
  const Figure* figure_ = nullptr;
  bool is_upper_bound_ = false;
  bool allows_equal_ = false;
  double limit_ = 0;
};

}  // namespace tensorcmp
