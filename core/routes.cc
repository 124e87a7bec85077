#include "core/routes.h"

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"

namespace tensorcmp {

void SetRoute(v1::Summary& summary, int role, v1::Route route) {
  constexpr ByRole<void (v1::Summary::*)(v1::Route)> kSetters = {&v1::Summary::set_actual_route,
                                                                 &v1::Summary::set_expected_route,
                                                                 &v1::Summary::set_bound_route};
  (summary.*kSetters[role])(route);
}

std::string RouteName(v1::Route route) {
  return absl::AsciiStrToLower(
      absl::StrReplaceAll(v1::Route_Name(route), {{"ROUTE_", ""}, {"_", " "}}));
}

}  // namespace tensorcmp
