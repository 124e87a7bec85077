// Finds what has changed between two reports, and writes that out.
#pragma once

#include "client/report/report.h"
#include "tensorcmp/v1/diff.pb.h"

namespace tensorcmp {

inline constexpr double kDefaultDrift = 0.1;

// Tensors are matched by name. One has drifted if its share of some limit has grown by more than
// `drift` of itself, or of the room that was left, and is at least a hundredth.
absl::StatusOr<v1::Diff> DiffReports(const ReportView& before, const ReportView& after,
                                     double drift = kDefaultDrift);

struct DiffFormat {
  std::string_view name;
  absl::StatusOr<std::string> (*write)(const v1::Diff& diff, TextStyle style);
};

// The text format comes first.
std::span<const DiffFormat> DiffFormats();

}  // namespace tensorcmp
