#include "client/formats/ggml_blocks.h"

#include <algorithm>
#include <cmath>

#include "base/arithmetic.h"
#include "kernels/element/decode.h"

namespace tensorcmp {
namespace {

float HalfAt(const uint8_t* at) {
  return static_cast<float>(Widen(DType::kF16, at[0] | at[1] << 8));
}

// Returns code `i` of a stretch whose bytes are read kWidth at a time: first the lowest kBits of
// each, then the next, and so on, before the next kWidth bytes.
template <int kBits, int kWidth>
int CodeAt(const uint8_t* codes, int i) {
  constexpr int kPerByte = 8 / kBits;
  const int row = i / kWidth;
  return codes[row / kPerByte * kWidth + i % kWidth] >> row % kPerByte * kBits & ((1 << kBits) - 1);
}

// Q4_0, Q4_1, Q5_0 and Q5_1 have a scale, perhaps a minimum, perhaps the fifth bits, and the rest.
template <int kBits, bool kHasMinimum>
void DecodeSmallBlock(const uint8_t* block, float* out) {
  const uint8_t *fifth = block + (kHasMinimum ? 4 : 2), *low = fifth + (kBits == 5 ? 4 : 0);
  const float scale = HalfAt(block), minimum = kHasMinimum ? HalfAt(block + 2) : 0;
  for (int i = 0; i < 32; ++i) {
    const int code = CodeAt<4, 16>(low, i) | (kBits == 5 ? CodeAt<1, 1>(fifth, i) << 4 : 0);
    out[i] = kHasMinimum ? scale * static_cast<float>(code) + minimum
                         : scale * static_cast<float>(code - (1 << (kBits - 1)));
  }
}

void DecodeQ8(const uint8_t* block, float* out) {
  const float scale = HalfAt(block);
  for (int i = 0; i < 32; ++i)
    out[i] = scale * static_cast<float>(static_cast<int8_t>(block[2 + i]));
}

// ggml keeps the f4e2m1 values doubled, so it has no -0, and no scale is NaN.
void DecodeMxfp4(const uint8_t* block, float* out) {
  static constexpr std::array<float, 16> kDoubled = {0, 1,  2,  3,  4,  6,  8,  12,
                                                     0, -1, -2, -3, -4, -6, -8, -12};
  const float scale = std::ldexp(1.0F, block[0] - 128);
  for (int i = 0; i < 32; ++i) out[i] = scale * kDoubled[CodeAt<4, 16>(block + 1, i)];
}

// The K types have 256 elements in groups, each of which has small integers for its own scale and
// minimum.
template <int kGroupElements>
void DecodeGroup(int group, float scale, float minimum, float* out, const auto& code_at) {
  for (int i = group * kGroupElements; i < (group + 1) * kGroupElements; ++i) {
    out[i] = scale * static_cast<float>(code_at(i)) - minimum;
  }
}

void DecodeQ2K(const uint8_t* block, float* out) {
  const float scale = HalfAt(block + 80), minimum = HalfAt(block + 82);
  for (int group = 0; group < 16; ++group) {
    DecodeGroup<16>(group, scale * static_cast<float>(block[group] & 15),
                    minimum * static_cast<float>(block[group] >> 4), out,
                    [&](int i) { return CodeAt<2, 32>(block + 16, i); });
  }
}

void DecodeQ3K(const uint8_t* block, float* out) {
  const float scale = HalfAt(block + 108);
  for (int group = 0; group < 16; ++group) {
    const int own = (CodeAt<4, 8>(block + 96, group) | CodeAt<2, 4>(block + 104, group) << 4) - 32;
    DecodeGroup<16>(group, scale * static_cast<float>(own), 0, out, [&](int i) {
      return (CodeAt<2, 32>(block + 32, i) | CodeAt<1, 32>(block, i) << 2) - 4;
    });
  }
}

template <int kBits>
void DecodeQ4KOrQ5K(const uint8_t* block, float* out) {
  const float scale = HalfAt(block), minimum = HalfAt(block + 2);
  const uint8_t *fifth = block + 16, *low = fifth + (kBits == 5 ? 32 : 0);
  for (int group = 0; group < 8; ++group) {
    // Twelve bytes hold these 6-bit numbers. The later groups' top bits are above the earlier
    // groups'.
    const auto six_bits = [&, column = block + 4 + group % 4](ptrdiff_t which) {
      const int own = column[4 * which];
      return static_cast<float>(group < 4 ? own & 63
                                          : (column[8] >> 4 * which & 15) | own >> 6 << 4);
    };
    DecodeGroup<32>(group, scale * six_bits(0), minimum * six_bits(1), out, [&](int i) {
      return CodeAt<4, 32>(low, i) | (kBits == 5 ? CodeAt<1, 32>(fifth, i) << 4 : 0);
    });
  }
}

void DecodeQ6K(const uint8_t* block, float* out) {
  const float scale = HalfAt(block + 208);
  for (int group = 0; group < 16; ++group) {
    DecodeGroup<16>(
        group, scale * static_cast<float>(static_cast<int8_t>(block[192 + group])), 0, out,
        [&](int i) { return (CodeAt<4, 64>(block, i) | CodeAt<2, 32>(block + 128, i) << 4) - 32; });
  }
}

constexpr auto kGgmlTypes = std::to_array<GgmlType>({
    {0, "F32", DType::kF32},
    {1, "F16", DType::kF16},
    {2, "Q4_0", DType::kF32, 32, 18, DecodeSmallBlock<4, false>},
    {3, "Q4_1", DType::kF32, 32, 20, DecodeSmallBlock<4, true>},
    {6, "Q5_0", DType::kF32, 32, 22, DecodeSmallBlock<5, false>},
    {7, "Q5_1", DType::kF32, 32, 24, DecodeSmallBlock<5, true>},
    {8, "Q8_0", DType::kF32, 32, 34, DecodeQ8},
    {9, "Q8_1"},
    {10, "Q2_K", DType::kF32, 256, 84, DecodeQ2K},
    {11, "Q3_K", DType::kF32, 256, 110, DecodeQ3K},
    {12, "Q4_K", DType::kF32, 256, 144, DecodeQ4KOrQ5K<4>},
    {13, "Q5_K", DType::kF32, 256, 176, DecodeQ4KOrQ5K<5>},
    {14, "Q6_K", DType::kF32, 256, 210, DecodeQ6K},
    {15, "Q8_K"},
    {16, "IQ2_XXS"},
    {17, "IQ2_XS"},
    {18, "IQ3_XXS"},
    {19, "IQ1_S"},
    {20, "IQ4_NL"},
    {21, "IQ3_S"},
    {22, "IQ2_S"},
    {23, "IQ4_XS"},
    {24, "I8", DType::kI8},
    {25, "I16", DType::kI16},
    {26, "I32", DType::kI32},
    {27, "I64", DType::kI64},
    {28, "F64", DType::kF64},
    {29, "IQ1_M"},
    {30, "BF16", DType::kBf16},
    {34, "TQ1_0"},
    {35, "TQ2_0"},
    {39, "MXFP4", DType::kF32, 32, 17, DecodeMxfp4},
    {40, "NVFP4"},
    {41, "Q1_0"},
});

class BlockSource final : public Source {
 public:
  BlockSource(const GgmlType& type, SharedSource bytes) : type_(type), bytes_(std::move(bytes)) {}

  absl::StatusOr<Bytes> Read(int64_t first, int64_t count) const override {
    const DefaultArithmetic arithmetic;
    const int64_t size = type_.block_elements, skipped = first % size;
    const int64_t blocks = (skipped + count + size - 1) / size;
    TENSORCMP_ASSIGN_OR_RETURN(
        const Bytes in, bytes_->Read(first / size * type_.block_bytes, blocks * type_.block_bytes));
    const auto out = std::make_shared_for_overwrite<float[]>(blocks * size);
    for (int64_t i = 0; i < blocks; ++i) {
      type_.decode(reinterpret_cast<const uint8_t*>(in.data) + i * type_.block_bytes,
                   &out[i * size]);
    }
    return Bytes{reinterpret_cast<const std::byte*>(&out[skipped]), out};
  }

 private:
  const GgmlType& type_;
  SharedSource bytes_;
};

}  // namespace

int64_t GgmlType::SizeOf(int64_t count) const {
  return decode != nullptr ? count / block_elements * block_bytes : SizeBytes(*type, count);
}

SharedSource GgmlType::Elements(const Content& content, int64_t offset) const {
  if (decode == nullptr) return content.Elements(*type, offset);
  return std::make_shared<BlockSource>(*this, content.Elements(DType::kU8, offset));
}

const GgmlType* FindGgmlType(uint32_t number) {
  const auto* found = std::ranges::find(kGgmlTypes, number, &GgmlType::number);
  return found == kGgmlTypes.end() ? nullptr : found;
}

}  // namespace tensorcmp
