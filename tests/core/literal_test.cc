#include "core/sources/literal.h"

#include "kernels/element/code.h"
#include "kernels/element/encode.h"
#include "tests/core/model.h"

namespace tensorcmp {
namespace {

using enum DType;

absl::StatusOr<uint64_t> Encode(DType type, const std::string& value) {
  TENSORCMP_ASSIGN_OR_RETURN(
      const auto bytes,
      EncodeLiterals(type, FromJson<google::protobuf::ListValue>("[" + value + "]")));
  return LoadCarried(CodeOf(type), bytes.data(), 0);
}

TEST(RoundToFloat, KeepsEveryCodeAndRoundsMidpointsToEven) {
  for (const DType type : {kF16, kBf16, kF8e4m3fn, kF8e5m2}) {
    for (uint64_t code = 0; std::isfinite(ModelValue(type, code + 1)); ++code) {
      const double low = ModelValue(type, code), middle = (low + ModelValue(type, code + 1)) / 2;
      ASSERT_EQ(RoundToFloat(type, low), code);
      ASSERT_EQ(RoundToFloat(type, -low), code | 1 << (Info(type).bits - 1));
      ASSERT_EQ(RoundToFloat(type, middle), code + code % 2);
      ASSERT_EQ(RoundToFloat(type, std::nextafter(middle, kInfinity)), code + 1);
      ASSERT_EQ(RoundToFloat(type, std::nextafter(middle, 0)), code);
    }
  }
}

TEST(RoundToFloat, KeepsEveryCodeOfTheOtherNarrowTypes) {
  for (const DType type :
       {kF8e4m3fnuz, kF8e5m2fnuz, kF8e4m3b11fnuz, kF8e8m0, kF4e2m1, kF6e2m3, kF6e3m2}) {
    for (uint64_t code = 0; code < 1U << Info(type).code_bits; ++code) {
      ASSERT_EQ(RoundToFloat(type, ModelValue(type, code)), code) << Info(type).name;
    }
  }
  EXPECT_EQ(RoundToFloat(kF8e4m3fnuz, -1e-9), 0);
  EXPECT_EQ(RoundToFloat(kF8e4m3fnuz, 247), 0x7F);
  EXPECT_EQ(RoundToFloat(kF8e4m3fnuz, 248), 0x80);
  EXPECT_EQ(RoundToFloat(kF4e2m1, 2.5), 4);
}

TEST(RoundToFloat, AgreesWithTheHardware) {
  for (const double value :
       {0.1, -1e-45, 5e-324, 3.4028235677973366e38, 3.4028235e38, 1.7e308, kInfinity}) {
    EXPECT_EQ(RoundToFloat(kF32, value), BitCast<uint32_t>(static_cast<float>(value))) << value;
    EXPECT_EQ(RoundToFloat(kF64, value), BitCast<uint64_t>(value)) << value;
  }
  EXPECT_EQ(RoundToFloat(kF16, 65519.9), 0x7BFF);
  EXPECT_EQ(RoundToFloat(kF16, 65520), 0x7C00);
}

TEST(Literals, AreAcceptedWhereTheTypeHoldsThem) {
  EXPECT_EQ(Encode(kF32, R"("-Infinity")").value(), 0xFF80'0000);
  EXPECT_EQ(Encode(kF8e4m3fn, R"("NaN")").value(), 0x7F);
  EXPECT_EQ(Encode(kI8, "-128").value(), 0x80);
  EXPECT_EQ(Encode(kU64, R"("18446744073709551615")").value(), ~uint64_t{0});
  EXPECT_EQ(Encode(kI64, "9007199254740991").value(), 9007199254740991);
  EXPECT_EQ(Encode(kBool, "true").value(), 1);
}

TEST(Literals, AreRefusedWithTheirPositionAndCause) {
  for (const auto& [type, value, cause] : std::vector<std::tuple<DType, std::string, std::string>>{
           {kI8, "0, 128", "values[1]: i8 cannot hold 128"},
           {kU8, "-1", "cannot hold"},
           {kI32, "1.5", "cannot hold"},
           {kI32, R"("NaN")", "cannot hold"},
           {kI4x2, "7, 8", "values[1]: i4x2 cannot hold 8"},
           {kF4e2m1, "7.5", "cannot hold"},
           {kF4e2m1, R"("NaN")", "cannot hold"},
           {kF8e8m0, "0", "cannot hold"},
           {kC64, "[1, 2, 3]", "nested"},
           {kBool, "2", "cannot hold"},
           {kU64, R"("18446744073709551616")", "cannot hold"},
           {kI64, "9007199254740993.0", "decimal string"},
           {kF8e4m3fn, "500", "cannot hold"},
           {kF32, R"("1,5")", "not a number"},
           {kF32, "null", "not a number"},
           {kF32, "true", "not a number"},
           {kF32, "[1]", "nested"}}) {
    EXPECT_THAT(Encode(type, value).status(), IsInvalid(cause)) << value;
  }
}

}  // namespace
}  // namespace tensorcmp
