#include <iostream>
#include <nlohmann/json.hpp>

#include "base/text.h"
#include "client/cli/commands.h"
#include "client/report/table.h"

namespace tensorcmp {
namespace {

std::string AsTable(const TensorFile& file) {
  int64_t bytes = 0;
  const auto add_rows = [&](AddTableRow add) {
    bytes = 0;
    for (const Tensor& tensor : file.tensors) {
      if (!tensor.fault.ok()) {
        add({Printable(tensor.name), "", "", "", Printable(tensor.fault.message())});
        continue;
      }
      const int64_t size = tensor.size_bytes();
      const Quantization* scaled = tensor.quantization.get();
      add({Printable(tensor.name), Info(tensor.type).name, DimsText(tensor.shape), CountText(size),
           scaled ? "scales " + DimsText(scaled->scale.shape) : ""});
      bytes += size;
    }
  };
  std::string table;
  WriteTable("lllrl", {"tensor", "type", "shape", "bytes", "notes"}, add_rows,
             [&](std::string_view line) { absl::StrAppend(&table, line, "\n"); });
  return absl::StrCat(table, file.format, ": ", CountText(std::ssize(file.tensors)),
                      file.tensors.size() == 1 ? " tensor, " : " tensors, ", CountText(bytes),
                      " bytes\n");
}

std::string AsJson(const TensorFile& file) {
  using Json = nlohmann::ordered_json;
  Json tensors = Json::array();
  for (const Tensor& tensor : file.tensors) {
    Json& entry = tensors.emplace_back(Json{{"name", tensor.name}});
    if (!tensor.fault.ok()) {
      entry["error"] = tensor.fault.message();
      continue;
    }
    entry["dtype"] = Info(tensor.type).name;
    entry["shape"] = tensor.shape;
    entry["sizeBytes"] = tensor.size_bytes();
    if (tensor.quantization != nullptr) entry["scaleShape"] = tensor.quantization->scale.shape;
  }
  const Json all = {{"format", file.format}, {"tensors", tensors}, {"notes", file.notes}};
  return all.dump(1, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace) + "\n";
}

}  // namespace

absl::StatusOr<ExitStatus> RunInspect(const InspectCommand& command) {
  TENSORCMP_ASSIGN_OR_RETURN(TensorFile file, OpenTensorFile(command.path, command.hints));
  std::vector<std::string> opaque;
  std::erase_if(file.tensors, [&](const Tensor& tensor) {
    if (tensor.extra == Extra::kOpaque) opaque.push_back(tensor.name);
    return tensor.extra == Extra::kOpaque;
  });
  if (!opaque.empty()) {
    file.notes.push_back("no tensors, so compare needs the same bytes on both sides: " +
                         QuotedList(opaque));
  }
  TENSORCMP_RETURN_IF_ERROR(PrintText(command.json ? AsJson(file) : AsTable(file)));
  for (const std::string& note : file.notes) std::cerr << "note: " << Printable(note) << '\n';
  for (const Tensor& tensor : file.tensors) {
    TENSORCMP_RETURN_IF_ERROR(Within("tensor " + Quoted(tensor.name), tensor.fault));
  }
  return kPassed;
}

}  // namespace tensorcmp
