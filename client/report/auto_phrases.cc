// Puts the figures of the rule auto into words.
#include "absl/strings/ascii.h"
#include "absl/strings/str_format.h"
#include "absl/strings/strip.h"
#include "client/report/phrases.h"
#include "core/summary/auto.h"

namespace tensorcmp {
namespace {

using absl::StrCat;

std::string FigureName(const v1::AutoCheck& check) {
  return absl::AsciiStrToLower(
      absl::StripPrefix(v1::AutoFigure_Name(check.figure()), "AUTO_FIGURE_"));
}

// Two digits are enough, unless they would make a value look like its limit.
int DigitsFor(const v1::AutoCheck& check) {
  const double share = check.value() / check.limit();
  return share > 1.1 || share < 0.9 ? 2 : 4;
}

std::string FailureText(const v1::AutoCheck& check, const v1::Options& options) {
  const auto number = [&](double value) {
    return absl::StrFormat("%.*g", DigitsFor(check), value);
  };
  const auto percent = [&](double share) { return absl::StrFormat("%.4g%%", 100 * share); };
  const std::string value = number(check.value());
  const std::string place =
      check.index_size() == 1 ? StrCat(check.index(0)) : DimsText(check.index());
  const std::string explains =
      check.has_baseline() ? "; the baseline explains "
                           : StrCat("; ", Printable(options.precision()), " rounding explains ");
  const std::string limit = explains + number(check.limit());
  switch (check.figure()) {
    case v1::AUTO_FIGURE_ELEMENT:
      return StrCat("element ", place, " is off by ", value, " of its size plus the tensor's",
                    limit);
    case v1::AUTO_FIGURE_NOISE:
      return StrCat("the errors as a whole are ", value, " of the tensor's size", limit);
    case v1::AUTO_FIGURE_SLOPE:
      return StrCat("the values are scaled by a factor that is ", value, " off", limit);
    case v1::AUTO_FIGURE_ROW:
      return StrCat("row ", place, " is off by ", value, " of its own size", limit);
    case v1::AUTO_FIGURE_LOST:
      return StrCat(percent(check.value()), " of the values are off by over half their size",
                    explains, percent(check.limit()));
    case v1::AUTO_FIGURE_TRUNCATED:
      return StrCat("the values were truncated, not rounded: ", percent(check.value()),
                    " of the errors are within one step in one direction");
    default:
      return StrCat("figure ", check.figure(), " is ", value, limit);
  }
}

}  // namespace

Phrases AutoFailureTexts(const v1::Summary& summary) {
  std::vector<const v1::AutoCheck*> failed;
  for (const v1::AutoCheck& check : summary.auto_().checks()) {
    if (check.value() > check.limit()) failed.push_back(&check);
  }
  std::ranges::stable_sort(failed, std::greater(), [](const v1::AutoCheck* check) {
    return check->value() / check->limit();
  });
  Phrases texts;
  for (const v1::AutoCheck* check : failed) texts.push_back(FailureText(*check, summary.options()));
  return texts;
}

std::string NarrowerPrecisionText(const v1::Summary& summary) {
  const std::string name = Printable(summary.auto_().explained_by());
  if (name.empty()) return "";
  return StrCat(name, " rounding would explain these errors; if that is meant, set precision ",
                name);
}

Phrases AutoFigureTexts(const v1::Summary& summary) {
  Phrases texts;
  for (const v1::AutoCheck& check : summary.auto_().checks()) {
    const int digits = DigitsFor(check);
    texts.push_back(absl::StrFormat("%s %.*g of %.*g", FigureName(check), digits, check.value(),
                                    digits, check.limit()));
  }
  if (summary.auto_().has_fills()) texts.push_back(CountText(summary.auto_().fills()) + " fills");
  return texts;
}

Phrases NearestAutoFigureTexts(const v1::Summary& summary) {
  if (summary.auto_().checks().empty()) return {};
  const v1::AutoCheck& check = WorstCheck(summary.auto_());
  return {absl::StrFormat("%s at %.2g of its limit", FigureName(check),
                          summary.auto_().share_of_limit())};
}

}  // namespace tensorcmp
