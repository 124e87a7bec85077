// Complex, narrow and quantized tensors, on every backend, against the model.
#include <numeric>

#include "tests/core/model_fixture.h"

namespace tensorcmp {
namespace {

using enum DType;

constexpr auto kOtherTypes = std::span(kTypes).subspan<kPlainTypeCount>();

class GeneralLoops : public ModelTest {
 protected:
  // Under every rule that has a meaning for them.
  void CheckEveryRule(const std::vector<Operands>& cases, std::initializer_list<const char*> but) {
    for (const std::string& options : AnyTypeRules()) {
      const auto is_named = [&](const char* rule) {
        return options.find(rule) != std::string::npos;
      };
      if (std::ranges::none_of(but, is_named)) Check(cases, options);
    }
  }

  Scales RandomScales(const Dims& shape) {
    Scales scales{.global_scale = OneIn(3) ? 0.37 : 1};
    int64_t count = 1;
    for (const int64_t size : shape) {
      const int64_t block =
          std::array<int64_t, 5>{1, size, size, 1 << Below(10), 1 + Below(size)}[Below(5)];
      scales.block.push_back(block);
      count *= (size + block - 1) / block;
    }
    const auto values = Fill(count, [&](int64_t) { return OneIn(40) ? 0 : 0.1 + Normal() / 10; });
    scales.scale = MakeData(std::array{kF32, kF64, kF16, kF8e4m3fn, kF8e8m0}[Below(5)], values);
    if (OneIn(2)) {
      scales.zero_point = RandomBits(std::array{kI8, kU4x2, kI32}[Below(3)], OneIn(3) ? 1 : count);
    }
    return scales;
  }

  // Expected is near actual's value.
  Operands Quantized(DType type, const Dims& shape) {
    const int64_t count = ElementCount(shape).value();
    Operands operands{RandomBits(type, count), MakeData(kF32, std::vector<double>(count))};
    operands.shape = shape;
    operands.scales[kActual] = RandomScales(shape);
    for (int64_t i = 0; i < count; ++i) {
      operands.expected.Set(i, ModelActual(operands, i) + Normal() / 20);
    }
    return operands;
  }
};

TEST_P(GeneralLoops, EveryNarrowTypeUnderEveryRule) {
  std::vector<Operands> cases, same_types;
  for (const TypeInfo& info : kOtherTypes) {
    if (IsComplex(info.type)) continue;
    for (const DType other : {info.type, kF32, kI64, kF8e4m3fn, kU4x2}) {
      cases.push_back(Noisy(info.type, other, 301, 0.05));
      cases.push_back({RandomBits(other, 77), RandomBits(info.type, 77)});
    }
    same_types.push_back({RandomBits(info.type, 9001), RandomBits(info.unpacked, 9001)});
  }
  CheckEveryRule(cases, {});
  Check(same_types, R"({"rule": "RULE_BITWISE", "listAllMismatches": true})");
}

TEST_P(GeneralLoops, EveryCodeDecodesExactly) {
  std::vector<Operands> cases;
  for (const TypeInfo& info : kOtherTypes) {
    if (IsComplex(info.type)) continue;
    std::vector<uint64_t> codes(1 << info.bits);
    std::iota(codes.begin(), codes.end(), 0);
    const auto values =
        Fill(std::ssize(codes), [&](int64_t i) { return ModelValue(info.type, i); });
    cases.push_back({MakeBits(info.type, codes), MakeData(kF64, values)});
  }
  for (const v1::Summary& summary : Check(cases, R"({"rule": "RULE_EXACT", "equalNan": true})")) {
    EXPECT_EQ(summary.verdict(), v1::VERDICT_PASS);
  }
}

TEST_P(GeneralLoops, ComplexAgainstComplexAndReal) {
  std::vector<Operands> cases, same_types;
  for (const DType type : {kC64, kC128}) {
    for (const DType other : {kC64, kC128, kBf16, kI64, kI4x2}) {
      cases.push_back(Noisy(type, other, 8500, 1e-6));
      cases.push_back({RandomBits(other, 300), RandomBits(type, 300)});
    }
    // Each part of each side takes each of these.
    constexpr std::array kSpecials = {kNan, kInfinity, -kInfinity, 0.0, -0.0, 1.0};
    Operands& special = same_types.emplace_back(Noisy(type, type, 1296, 0));
    for (int i = 0; i < 1296; ++i) {
      special.actual.Set(i, kSpecials[i % 6], 0), special.actual.Set(i, kSpecials[i / 6 % 6], 1);
      special.expected.Set(i, kSpecials[i / 36 % 6], 0),
          special.expected.Set(i, kSpecials[i / 216], 1);
    }
    cases.push_back(special);
  }
  for (const double size : {1e-320, 1e-200, 1e200, 1.7e308}) {
    const auto side = [&] {
      return MakeData(kC128, Fill(50, [&](int64_t) { return size * std::tanh(Normal()); }));
    };
    cases.push_back({side(), side()});
  }
  CheckEveryRule(cases, {"ULP", "NNFW", "MINDSPORE"});
  Check(same_types, R"({"rule": "RULE_BITWISE", "listAllMismatches": true})");
}

TEST_P(GeneralLoops, ScalesOfEveryLayout) {
  std::vector<Operands> cases;
  for (const DType type :
       {kI8, kU8, kI4x2, kU4, kF4e2m1x2, kF8e4m3fn, kF8e5m2, kF8e4m3fnuz, kI32}) {
    for (const Dims& shape :
         {Dims{1}, {777}, {6, 1, 64}, {3, 5, 7, 9}, {2 + Below(30), 1 + Below(70)}}) {
      cases.push_back(Quantized(type, shape));
      Operands other = cases.back();
      if (OneIn(2)) {
        std::swap(other.actual, other.expected), std::swap(other.scales[0], other.scales[1]);
      } else {
        other.expected = RandomBits(type, other.actual.size());
        other.scales[kExpected] = OneIn(2) ? other.scales[kActual] : RandomScales(shape);
      }
      cases.push_back(other);
    }
  }
  CheckEveryRule(cases, {"ULP"});
  Check(cases, R"({"rule": "RULE_EITHER", "steps": 0.5, "rtol": 0.01})");
}

TEST_P(GeneralLoops, ScalesFollowTheirElementsAcrossTilesAndSlices) {
  std::vector<Operands> cases;
  for (const Dims& shape : {Dims{70'001}, {35, 2048}, {3, 49, 500}, {9000, 8}}) {
    cases.push_back(Quantized(kI4x2, shape));
  }
  Check(cases, R"({"steps": 3, "listMismatches": 2000})");
}

// The errors are those of rounding to steps, or only those of storing the dequantized values.
TEST_P(GeneralLoops, WeightsInBytesWithAScaleForEachBlock) {
  std::vector<Operands> cases;
  for (int round = 0; round < 12; ++round) {
    constexpr int64_t kCount = 9216;
    const int64_t block = std::array{8, 128, 1024}[Below(3)];
    const double size = std::array{1e-12, 1e-3, 1e-3, 3.0}[Below(4)],
                 spread = round % 2 == 0 ? 0.5 : 0;
    const int zero = round % 3 == 0 ? 131 : 0;
    Scales scales{
        {block},
        MakeData(kF32, Fill(kCount / block, [&](int64_t) { return size * (3 + Normal() / 2); }))};
    if (zero != 0) scales.zero_point = MakeData(kU8, {131});
    const auto units = Fill(
        kCount, [&](int64_t) { return zero + std::clamp(std::round(20 * Normal()), -99.0, 99.0); });
    Operands operands{
        MakeData(zero != 0 ? kU8 : kI8, units), MakeData(kF32, units), {}, {scales, {}}, {kCount}};
    const int64_t wrong = round < 6 ? 4000 + Below(4000) : -1;
    operands.expected = MakeData(
        round % 5 == 4 ? kBf16 : kF32, Fill(kCount, [&](int64_t i) {
          const double steps = i == wrong ? 1.001 : spread * std::sin(1e3 * Normal());
          return (units[i] - zero + steps) * ModelValue(kF32, scales.scale.Bits(i / block));
        }));
    cases.push_back(operands);
  }
  Check(cases, R"({"rtol": 0})");
}

// Such are fp8 by tensor or block, MXFP4, MXFP6, NVFP4 and four-bit integers.
TEST_P(GeneralLoops, WeightsInAnyNarrowTypeWithAScaleForEachBlock) {
  std::vector<Operands> cases;
  for (const DType type : {kF8e4m3fn, kF8e5m2, kF8e4m3fnuz, kF6e2m3, kF4e2m1x2, kI4x2, kU4}) {
    for (const DType scale_type : {kF32, kF8e8m0, kF8e4m3fn}) {
      const int64_t block = std::array{16, 32, 4608}[Below(3)], count = 9216;
      Scales scales{{block}, MakeData(scale_type, Fill(count / block, [&](int64_t) {
                                        return std::exp2(Normal() / 2);
                                      }))};
      if (scale_type != kF32) scales.global_scale = OneIn(3) ? 3e-9F : 1.7e-4F;
      const auto units = Fill(count, [&](int64_t) {
        const double unit = std::clamp(2 * Normal() * std::exp2(-Below(9) * OneIn(4)), -6.0, 6.0);
        return type == kU4 ? std::abs(unit) : unit;
      });
      const bool is_dequantized = OneIn(3);
      const auto stored =
          Fill(count, [&](int64_t i) { return IsFloat(type) ? units[i] : std::round(units[i]); });
      Operands operands{MakeData(type, stored), MakeData(kF32, units), {}, {scales, {}}, {count}};
      operands.expected = MakeData(OneIn(4) ? kBf16 : kF32, Fill(count, [&](int64_t i) {
                                     const double scale =
                                         ModelValue(scale_type, scales.scale.Bits(i / block));
                                     return is_dequantized ? ModelActual(operands, i)
                                                           : units[i] * scale * scales.global_scale;
                                   }));
      if (OneIn(2)) operands.actual.Set(4000 + Below(4000), Info(type).code_bits == 8 ? kNan : 6);
      cases.push_back(operands);
    }
  }
  Check(cases, R"({"rtol": 0})");
  Check(cases, R"({"rtol": 0, "steps": 0.49})");
}

TEST_P(GeneralLoops, NeighbouringIntegersAreExactlyOneStepApart) {
  const Scales scales{{255}, MakeData(kF64, {0.1})};
  const auto codes = [](int first) {
    return MakeData(kU8, Fill(255, [=](int64_t i) { return first + i; }));
  };
  const v1::Summary summary =
      Check({{codes(0), codes(1), {}, {scales, scales}, {255}}}, R"({"rtol": 0})")[0];
  EXPECT_EQ(summary.verdict(), v1::VERDICT_PASS);
  EXPECT_EQ(summary.max_steps().value(), 1);
  EXPECT_EQ(summary.options().steps(), 1);
}

INSTANTIATE_TEST_SUITE_P(, GeneralLoops, testing::ValuesIn(BackendNames()), ParamName);

}  // namespace
}  // namespace tensorcmp
