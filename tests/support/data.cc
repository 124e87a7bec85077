#include "tests/support/data.h"

#include <thread>

#include "core/pass/unary.h"
#include "core/tensor/roles.h"
#include "kernels/element/encode.h"

namespace tensorcmp {

namespace {

int64_t PartBytes(DType type) { return SizeBytes(type) / (IsComplex(type) ? 2 : 1); }

}  // namespace

uint64_t Data::Bits(int64_t i, int part) const {
  if (IsPacked(type)) return static_cast<uint8_t>(bytes[i / 2]) >> i % 2 * 4 & 15;
  uint64_t bits = 0;
  std::memcpy(&bits, &bytes[SizeBytes(type, i) + part * PartBytes(type)], PartBytes(type));
  return bits;
}

void Data::SetBits(int64_t i, uint64_t bits, int part) {
  if (IsPacked(type)) {
    bytes[i / 2] = static_cast<char>(bytes[i / 2] ^ (Bits(i) ^ (bits & 15)) << i % 2 * 4);
  } else {
    std::memcpy(&bytes[SizeBytes(type, i) + part * PartBytes(type)], &bits, PartBytes(type));
  }
}

void Data::Set(int64_t i, double value, int part) {
  if (IsComplex(type)) return SetBits(i, RoundToFloat(Info(type).carrier, value), part);
  if (IsFloat(type)) return SetBits(i, RoundToFloat(type, value));
  SetBits(i, std::abs(value) < 0x1p63 ? static_cast<int64_t>(value) : 0);
}

v1::Operand Data::Inline() const {
  v1::Operand operand;
  operand.set_dtype(ToWire(type));
  operand.set_data(bytes);
  if (IsPacked(type)) operand.mutable_shape()->add_dims(count);
  return operand;
}

Data MakeData(DType type, const std::vector<double>& values) {
  Data data{type, std::string(SizeBytes(type, std::ssize(values)), '\0'), std::ssize(values)};
  for (int64_t i = 0; i < data.size(); ++i) {
    data.Set(i, values[i]);
    if (IsComplex(type)) data.Set(i, values[i] * static_cast<double>(i % 5 - 2) / 3, 1);
  }
  return data;
}

Data MakeBits(DType type, const std::vector<uint64_t>& bits) {
  Data data{type, std::string(SizeBytes(type, std::ssize(bits)), '\0'), std::ssize(bits)};
  for (int64_t i = 0; i < data.size(); ++i) {
    data.SetBits(i, bits[i]);
    if (IsComplex(type)) data.SetBits(i, bits[i] * 0x9E37'79B9'7F4A'7C15, 1);
  }
  return data;
}

absl::StatusOr<Report> CompareJson(const std::string& request, const Access& access) {
  return CompareUnary(*MakeCpuBackend(), FromJson<v1::CompareRequest>(request), {}, access);
}

std::string WithoutRoutes(Report report) {
  for (v1::Summary& summary : *report.mutable_summaries()) {
    for (int role = 0; role < kRoleCount; ++role) SetRoute(summary, role, v1::ROUTE_UNSPECIFIED);
    summary.clear_fallbacks();
  }
  report.clear_runs();
  report.clear_files();
  return report.SerializeAsString();
}

bool Eventually(const std::function<bool()>& holds) {
  for (int tries = 0; tries < 6000; ++tries) {
    if (holds()) return true;
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  return false;
}

}  // namespace tensorcmp
