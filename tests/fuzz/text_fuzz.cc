// Every parser of a short text: what it accepts is sound, and what it shows is safe to print.
#include <re2/re2.h>
#include <utf8_validity.h>

#include <cstdlib>

#include "absl/strings/ascii.h"
#include "base/duration.h"
#include "base/text.h"
#include "client/formats/policy_file.h"
#include "client/lib/generate.h"
#include "client/lib/names.h"
#include "client/lib/rearrange.h"
#include "core/options/options.h"
#include "core/options/rules.h"
#include "core/sources/literal.h"
#include "core/tensor/types.h"
#include "net/address.h"
#include "net/secrets.h"

namespace tensorcmp {
namespace {

void CheckSafe(std::string_view shown) {
  if (!utf8_range::IsStructurallyValid(shown) || std::ranges::any_of(shown, absl::ascii_iscntrl)) {
    abort();
  }
}

template <class Value>
bool Accepted(const absl::StatusOr<Value>& result) {
  CheckSafe(result.status().message());
  return result.ok();
}

// A local address may be served without a token, so no other may pass for one.
void CheckAcceptedAddress(const std::string& address) {
  const auto matches = [&](const RE2& pattern) { return RE2::FullMatch(address, pattern); };
  static const RE2 well_formed(
      R"((?s)unix:[^\0]+|[^\0]+:[[:space:]]*\+?0*(\d{1,4}|[1-5]\d{4}|6[0-4]\d{3}|65[0-4]\d\d|)"
      R"(655[0-2]\d|6553[0-5]))",
      RE2::Latin1);
  static const RE2 maybe_local(R"((?s)unix:.+|\[?(localhost|127(\.\d+){3}|[0:.]+1)\]?:[^:]+)",
                               RE2::Latin1);
  static const RE2 surely_local(R"((?s)unix:.+|(localhost|127(\.\d){3}|\[::1\]):\d+)", RE2::Latin1);
  if (!matches(well_formed)) abort();
  if (IsLocal(address) ? !matches(maybe_local) : matches(surely_local)) abort();
}

void Check(std::string_view text) {
  CheckSafe(Printable(text));
  if (const auto time = ParseDuration(text); Accepted(time)) {
    if (ParseDuration(DurationText(*time)) != time) abort();
  }
  if (const auto token = ParseToken(text); Accepted(token)) CheckSafe(*token);
  if (const auto addresses = ParseAddresses(text); Accepted(addresses)) {
    for (const std::string& address : *addresses) {
      CheckAcceptedAddress(address);
      if (IsUnix(address) != IsUnix(addresses->front())) abort();
    }
  }
  Accepted(ParseShape(text));
  Accepted(ParseType(text));
  Accepted(ParsePermutation(text));
  Accepted(ParseRename(text));
  Accepted(ParseRule(text));
  Accepted(Gate::Parse(text));
  Accepted(ParsePolicy(text, "policy.toml"));
  if (const auto spec = ParseInputSpec(text); Accepted(spec)) {
    if (!Generate(*spec, 0).source->Read(0, std::min<int64_t>(CountOf(spec->shape), 20)).ok())
      abort();
  }
  google::protobuf::ListValue literals;
  literals.add_values()->set_string_value(text);
  for (const DType type : {DType::kF16, DType::kI64, DType::kU64, DType::kBool, DType::kF8e8m0,
                           DType::kF4e2m1x2, DType::kI4, DType::kC64}) {
    Accepted(EncodeLiterals(type, literals));
  }
}

}  // namespace
}  // namespace tensorcmp

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  tensorcmp::Check({reinterpret_cast<const char*>(data), size});
  return 0;
}
