#include "core/summary/figures.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/strip.h"
#include "base/text.h"

namespace tensorcmp {
namespace {

using google::protobuf::Descriptor;
using google::protobuf::FieldDescriptor;

void AddNumbers(const Descriptor* type, const FieldDescriptor* parent,
                std::vector<Figure>& figures) {
  const bool is_total = type == v1::Total::descriptor();
  for (int i = 0; i < type->field_count(); ++i) {
    const FieldDescriptor* field = type->field(i);
    const Descriptor* inner = field->is_repeated() ? nullptr : field->message_type();
    const std::string name = absl::StrCat(is_total ? "total." : "", field->json_name());
    if (field->type() == FieldDescriptor::TYPE_DOUBLE || name.ends_with("Count")) {
      figures.push_back({name, is_total, parent, field});
    } else if (inner == v1::Element::descriptor()) {
      figures.push_back({name, is_total, field, inner->FindFieldByName("value")});
    } else if (inner == v1::Metrics::descriptor() ||
               (inner != nullptr && inner->name().ends_with("Figures"))) {
      AddNumbers(inner, field, figures);
    }
  }
}

bool IsAgreement(const Figure& figure) {
  static constexpr auto kNames = std::to_array<std::string_view>(
      {"cosine", "pearson", "top1Agreement", "topKOverlap", "total.meanCosine"});
  return std::ranges::count(kNames, figure.name) > 0;
}

bool IsHigherBetter(const Figure& figure) { return IsAgreement(figure) || figure.name == "snrDb"; }

}  // namespace

double Figure::ErrorOf(double value) const {
  if (IsAgreement(*this)) return 1 - value;
  return IsHigherBetter(*this) ? std::pow(10, -value / 20) : std::abs(value);
}

std::optional<double> Figure::In(const google::protobuf::Message& message) const {
  const auto& owner =
      parent != nullptr ? message.GetReflection()->GetMessage(message, parent) : message;
  const auto* reflection = owner.GetReflection();
  if (!reflection->HasField(owner, field)) return std::nullopt;
  return field->type() == FieldDescriptor::TYPE_DOUBLE
             ? reflection->GetDouble(owner, field)
             : static_cast<double>(reflection->GetInt64(owner, field));
}

const std::vector<Figure>& Figures() {
  static const std::vector<Figure> figures = [] {
    std::vector<Figure> found;
    AddNumbers(v1::Summary::descriptor(), nullptr, found);
    AddNumbers(v1::Total::descriptor(), nullptr, found);
    return found;
  }();
  return figures;
}

const Figure* FindFigure(std::string_view name) {
  const auto found = std::ranges::find(Figures(), name, &Figure::name);
  return found == Figures().end() ? nullptr : &*found;
}

absl::StatusOr<const Figure*> ParseFigure(std::string_view name) {
  if (const Figure* figure = FindFigure(name)) return figure;
  const auto append_name = [](std::string* out, const Figure& figure) { *out += figure.name; };
  return Invalid("the unknown figure ", Quoted(name), "; the figures are ",
                 absl::StrJoin(Figures(), ", ", append_name));
}

absl::StatusOr<Gate> Gate::Parse(std::string_view text) {
  const size_t sign = text.find_first_of("<>");
  if (sign == std::string_view::npos) {
    return Invalid("the gate ", Quoted(text),
                   " has no <, <=, > or >=; write it like 'cosine>=0.995', in quotes in a shell");
  }
  Gate gate;
  gate.text_ = text;
  gate.is_upper_bound_ = text[sign] == '<';
  const std::string_view name = absl::StripAsciiWhitespace(text.substr(0, sign));
  const absl::StatusOr<const Figure*> figure = ParseFigure(name);
  if (!figure.ok()) return Invalid("the gate ", Quoted(text), " names ", figure.status().message());
  gate.figure_ = *figure;
  std::string_view limit = text.substr(sign + 1);
  gate.allows_equal_ = absl::ConsumePrefix(&limit, "=");
  if (!absl::SimpleAtod(limit, &gate.limit_) || std::isnan(gate.limit_)) {
    return Invalid("the gate ", Quoted(text), " needs a number as its limit, not ", Quoted(limit));
  }
  return gate;
}

std::optional<double> Gate::ShareOfLimit(double value) const {
  const double allowed = figure_->ErrorOf(limit_);
  // Only a signed figure, such as meanError, has a lower bound below 0.
  const bool bounds_error =
      IsHigherBetter(*figure_) ? !is_upper_bound_ : is_upper_bound_ == (limit_ > 0);
  if (!bounds_error || allowed <= 0) return std::nullopt;
  return IsHigherBetter(*figure_) ? figure_->ErrorOf(value) / allowed
                                  : std::max(value / limit_, 0.0);
}

v1::GateResult Gate::Apply(const google::protobuf::Message& message) const {
  v1::GateResult result;
  result.set_gate(text_);
  result.set_passed(false);
  if (const std::optional<double> value = figure_->In(message)) {
    result.set_value(*value);
    result.set_passed((is_upper_bound_ ? *value < limit_ : *value > limit_) ||
                      (allows_equal_ && *value == limit_));
  }
  return result;
}

}  // namespace tensorcmp
