#include "client/lib/generate.h"

#include <cmath>

#include "absl/numeric/int128.h"
#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "base/arithmetic.h"
#include "base/splitmix.h"
#include "base/text.h"
#include "core/sources/literal.h"
#include "kernels/element/code.h"
#include "kernels/element/encode.h"

namespace tensorcmp {
namespace {

using Arguments = std::vector<std::string_view>;  // There are none, or two.

// Uses only operations that IEEE 754 defines to the bit, since std::log varies between systems.
double Logarithm(double value) {
  int exponent = 0;
  double fraction = std::frexp(value, &exponent);
  if (fraction < 0.75) fraction *= 2, --exponent;
  const double t = (fraction - 1) / (fraction + 1);
  double series = 0;
  for (int odd = 23; odd > 0; odd -= 2) series = series * (t * t) + 1.0 / odd;
  return 2 * t * series + exponent * 0.6931471805599453;
}

// Uses Marsaglia's polar method.
double StandardNormal(uint64_t random) {
  for (;; random = SplitMix64(random + 2)) {
    const double u = 2 * ToUnitInterval(SplitMix64(random)) - 1,
                 v = 2 * ToUnitInterval(SplitMix64(random + 1)) - 1;
    const double s = u * u + v * v;
    if (s > 0 && s < 1) return u * std::sqrt(-2 * Logarithm(s) / s);
  }
}

struct IntegerRange {
  absl::int128 low, high;
};

IntegerRange RangeOf(DType type) {
  const TypeInfo& info = Info(type);
  const bool is_signed = info.kind == Kind::kSigned;
  const absl::int128 end = absl::int128{1}
                           << (type == DType::kBool ? 1 : info.code_bits - is_signed);
  return {is_signed ? -end : 0, end - 1};
}

uint64_t IntegerBits(DType type, absl::int128 value) {
  return absl::Int128Low64(value) & (~uint64_t{0} >> (64 - Info(type).code_bits));
}

uint64_t FloatBits(DType type, double value) {
  return type == DType::kF64 ? BitCast<uint64_t>(value) : RoundToFloat(type, value);
}

double LargestFinite(DType type) {
  uint64_t bits = (uint64_t{1} << (Info(type).code_bits - 1)) - 1;
  if (Info(type).has_infinity()) bits = FloatBits(type, kInfinity);
  while (!std::isfinite(ValueOf(type, bits))) --bits;
  return ValueOf(type, bits);
}

// Returns a function that rounds to the type's nearest value, and never to an infinity.
std::function<uint64_t(double)> MakeRounder(DType type) {
  if (IsFloat(type)) {
    return [type, top = LargestFinite(type)](double x) {
      return FloatBits(type, std::clamp(x, -top, top));
    };
  }
  return [type, range = RangeOf(type)](double x) {
    const absl::int128 whole(std::round(std::clamp(x, -0x1p65, 0x1p65)));
    return IntegerBits(type, std::clamp(whole, range.low, range.high));
  };
}

absl::StatusOr<std::array<double, 2>> ParseTwoNumbers(const Arguments& given, double first,
                                                      double second) {
  std::array numbers = {first, second};
  for (size_t i = 0; i < given.size(); ++i) {
    numbers[i] = ParseReal(given[i]).value_or(kInfinity);
    if (!std::isfinite(numbers[i])) return Invalid(Quoted(given[i]), " is not a finite number");
  }
  return numbers;
}

absl::StatusOr<Recipe> RandomBools(DType type, const Arguments& /*none*/) {
  return [round = MakeRounder(type)](int64_t, uint64_t random) {
    return round(static_cast<double>(random >> 63));
  };
}

absl::StatusOr<Recipe> Normal(DType type, const Arguments& given) {
  double usual_mean = 0, usual_deviation = 1;
  if (!IsFloat(type)) {  // Five deviations each way fill the range, or that of 16 bits.
    const double values =
        std::ldexp(1, type == DType::kBool ? 1 : std::min(Info(type).code_bits, 16));
    usual_mean = Info(type).kind == Kind::kSigned ? -0.5 : (values - 1) / 2;
    usual_deviation = values / 10;
  }
  TENSORCMP_ASSIGN_OR_RETURN(const auto numbers,
                             ParseTwoNumbers(given, usual_mean, usual_deviation));
  if (numbers[1] < 0) return Invalid("the standard deviation is negative");
  return [numbers, round = MakeRounder(type)](int64_t, uint64_t random) {
    return round(numbers[0] + numbers[1] * StandardNormal(random));
  };
}

absl::StatusOr<Recipe> Uniform(DType type, const Arguments& given) {
  absl::Status backwards = Invalid("the lowest value is above the highest");
  if (IsFloat(type)) {
    TENSORCMP_ASSIGN_OR_RETURN(const auto ends, ParseTwoNumbers(given, 0, 1));
    if (ends[0] > ends[1]) return backwards;
    if (std::max(-ends[0], ends[1]) > LargestFinite(type)) {
      return Invalid(Info(type).name, " holds nothing beyond ", Shortest(LargestFinite(type)));
    }
    return [ends, round = MakeRounder(type)](int64_t, uint64_t random) {
      const double unit = ToUnitInterval(random);
      return round(std::clamp(ends[0] * (1 - unit) + ends[1] * unit, ends[0], ends[1]));
    };
  }
  IntegerRange range = RangeOf(type);
  for (size_t i = 0; i < given.size(); ++i) {
    TENSORCMP_RETURN_IF_ERROR(EncodeText(type, given[i]).status());
    if (!absl::SimpleAtoi(given[i], i == 0 ? &range.low : &range.high)) {
      return Invalid(Quoted(given[i]), " is not a whole number in digits");
    }
  }
  if (range.low > range.high) return backwards;
  return [type, range](int64_t, uint64_t random) {
    const absl::uint128 values(range.high - range.low + 1);
    return IntegerBits(type, range.low + absl::Uint128High64(values * random));
  };
}

absl::StatusOr<Recipe> Counting(DType type, const Arguments& /*none*/) {
  if (!IsFloat(type)) {
    return [mask = absl::Int128Low64(RangeOf(type).high)](int64_t index, uint64_t) {
      return static_cast<uint64_t>(index) & mask;
    };
  }
  return [type](int64_t index, uint64_t) {
    return FloatBits(type, static_cast<double>(index % (int64_t{2} << Info(type).fraction_bits)));
  };
}

absl::StatusOr<Recipe> Special(DType type, const Arguments& /*none*/) {
  const TypeInfo& info = Info(type);
  std::vector<uint64_t> codes;
  const auto add = [&](uint64_t code) {
    if (std::ranges::count(codes, code) == 0) codes.push_back(code);
  };
  if (IsFloat(type)) {
    const double normal = std::ldexp(1, info.min_exponent),
                 epsilon = std::ldexp(1, -info.fraction_bits);
    for (const double size : {0.0, 1.0, normal * epsilon, normal, 1 + epsilon, LargestFinite(type),
                              info.has_infinity() ? kInfinity : 0}) {
      add(FloatBits(type, size)), add(FloatBits(type, -size));
    }
    if (info.specials != Specials::kNone) add(FloatBits(type, BitCast<double>(0x7FF8ULL << 48)));
  } else {
    const auto [low, high] = RangeOf(type);
    for (const absl::int128 value :
         std::array<absl::int128, 7>{0, 1, -1, low, high, low + 1, high - 1}) {
      if (value >= low) add(IntegerBits(type, value));
    }
  }
  // Each value comes once, and then at random, so that two inputs meet in every combination.
  return [codes](int64_t index, uint64_t random) {
    return codes[index < std::ssize(codes) ? index : random % codes.size()];
  };
}

struct RecipeKind {
  std::string_view name, arguments;
  absl::StatusOr<Recipe> (*make)(DType type, const Arguments& given);
};

// The first is the default.
constexpr auto kRecipes = std::to_array<RecipeKind>({{"normal", "MEAN,DEVIATION", Normal},
                                                     {"uniform", "LOWEST,HIGHEST", Uniform},
                                                     {"bools", "", RandomBools},
                                                     {"count", "", Counting},
                                                     {"special", "", Special}});

absl::StatusOr<InputSpec> ParseSpecParts(std::string_view text) {
  const size_t sign = text.rfind('=');
  Arguments parts = absl::StrSplit(text.substr(sign + 1), ':');
  for (std::string_view& part : parts) part = absl::StripAsciiWhitespace(part);
  InputSpec spec{std::string(absl::StripAsciiWhitespace(text.substr(0, sign)))};
  if (sign == std::string_view::npos || spec.name.empty() || parts.size() < 2 || parts.size() > 4) {
    return Invalid(
        "write NAME=TYPE:SHAPE, such as x=f32:2,3, or with a recipe, such as "
        "ids=i64:1,16:uniform:0,999");
  }
  TENSORCMP_ASSIGN_OR_RETURN(spec.type, ParseType(parts[0]));
  if (IsPacked(spec.type) || spec.type == DType::kF8e8m0) {
    return Invalid(parts[0], " cannot be generated; u8 gives its bytes");
  }
  TENSORCMP_ASSIGN_OR_RETURN(spec.shape, ParseShape(parts[1]));
  TENSORCMP_RETURN_IF_ERROR(ElementCount(spec.shape).status());
  const auto* kind =
      parts.size() > 2 ? std::ranges::find(kRecipes, parts[2], &RecipeKind::name) : kRecipes.data();
  if (kind == kRecipes.end()) {
    const auto name = [](std::string* out, const RecipeKind& each) { *out += each.name; };
    return Invalid("unknown recipe ", Quoted(parts[2]), "; the recipes are ",
                   absl::StrJoin(kRecipes, ", ", name));
  }
  const Arguments given = parts.size() > 3 ? absl::StrSplit(parts[3], ',') : Arguments();
  if (!given.empty() && (given.size() != 2 || kind->arguments.empty())) {
    return Invalid(kind->name, " takes ", kind->arguments.empty() ? "no numbers" : kind->arguments);
  }
  TENSORCMP_ASSIGN_OR_RETURN(
      spec.recipe, kind->make(IsComplex(spec.type) ? Info(spec.type).carrier : spec.type, given));
  return spec;
}

class GeneratedSource final : public Source {
 public:
  GeneratedSource(const InputSpec& spec, uint64_t seed)
      : type_(spec.type), recipe_(spec.recipe), key_(SplitMix64(seed)) {
    for (const char byte : spec.name) key_ = SplitMix64(key_ ^ static_cast<uint8_t>(byte));
  }

  absl::StatusOr<Bytes> Read(int64_t first, int64_t count) const override {
    const DefaultArithmetic arithmetic;
    const int64_t parts = IsComplex(type_) ? 2 : 1, size = SizeBytes(type_) / parts;
    const auto buffer = MakeBuffer(SizeBytes(type_, count));
    for (int64_t i = 0; i < count * parts; ++i) {
      const int64_t index = first * parts + i;
      const uint64_t bits = recipe_(index, SplitMix64(key_ ^ SplitMix64(index)));
      std::memcpy(&buffer[i * size], &bits, size);
    }
    return Bytes{buffer.get(), buffer};
  }

 private:
  DType type_;
  Recipe recipe_;
  uint64_t key_;
};

}  // namespace

absl::StatusOr<InputSpec> ParseInputSpec(std::string_view text) {
  absl::StatusOr<InputSpec> spec = ParseSpecParts(text);
  return spec.ok() ? std::move(spec) : Within(Quoted(text), spec.status());
}

Tensor Generate(const InputSpec& spec, uint64_t seed) {
  return {spec.name, spec.type, spec.shape, std::make_shared<GeneratedSource>(spec, seed)};
}

}  // namespace tensorcmp
