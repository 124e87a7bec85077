// Polygraphy saves each runner's outputs as JSON, with a whole .npy or .pt file in base64 for each.
#include <nlohmann/json.hpp>

#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/strip.h"
#include "base/text.h"
#include "client/formats/readers.h"

namespace tensorcmp {
namespace {

class Base64Source final : public Source {
 public:
  Base64Source(std::string path, const Content& text)
      : path_(std::move(path)), text_(text.Elements(DType::kU8)) {}

  absl::StatusOr<Bytes> Read(int64_t first, int64_t count) const override {
    const int64_t size = (first % 3 + count + 2) / 3 * 4;
    TENSORCMP_ASSIGN_OR_RETURN(const Bytes in, text_->Read(first / 3 * 4, size));
    const auto out = std::make_shared<std::string>();
    if (!absl::Base64Unescape(AsText(in, size), out.get()) ||
        std::ssize(*out) < first % 3 + count) {
      return Invalid(path_, ": an array's base64 is damaged");
    }
    return Bytes{reinterpret_cast<const std::byte*>(out->data()) + first % 3, out};
  }

 private:
  std::string path_;
  SharedSource text_;
};

// Returns the JSON without its space, and with [offset,size] in place of each array's text.
absl::StatusOr<std::string> OutlineOf(const Content& content) {
  ContentStream stream(content);
  std::string outline;
  std::optional<int64_t> array_start;
  bool is_in_text = false, is_escaped = false;
  const void* data = nullptr;
  for (int size = 0; stream.Next(&data, &size);) {
    const std::string_view piece(static_cast<const char*>(data), size);
    const int64_t start = stream.ByteCount() - size;
    for (size_t i = 0; i < piece.size(); ++i) {
      if (array_start) {
        if (i = piece.find('"', i); i == std::string_view::npos) break;
        absl::StrAppend(&outline, "[", *array_start, ",", start + i - *array_start, "]");
        array_start.reset();
      } else if (!is_in_text && piece[i] == '"' &&
                 (outline.ends_with(R"("array":)") || outline.ends_with(R"("tensor":)"))) {
        array_start = start + i + 1;
      } else if (is_in_text || !absl::ascii_isspace(piece[i])) {
        outline += piece[i];
        is_in_text ^= piece[i] == '"' && !is_escaped;
        is_escaped = piece[i] == '\\' && !is_escaped;
      }
    }
    TENSORCMP_RETURN_IF_ERROR(
        CheckLimit("bytes beside its arrays", std::ssize(outline), kMaxHeaderBytes));
  }
  TENSORCMP_RETURN_IF_ERROR(stream.status());
  return outline;
}

// The outputs of one run of one runner, by name. They are in the order of their places in the file.
using Outputs = std::vector<std::pair<std::array<int64_t, 2>, std::string>>;

Outputs OutputsOf(const nlohmann::json& iteration) {
  Outputs outputs;
  for (const auto& [name, output] :
       iteration.at("outputs").get_ref<const nlohmann::json::object_t&>()) {
    const nlohmann::json& values = output.contains("values") ? output["values"] : output;
    outputs.emplace_back(
        values.at(values.contains("tensor") ? "tensor" : "array").get<std::array<int64_t, 2>>(),
        name);
  }
  std::ranges::sort(outputs);
  return outputs;
}

absl::StatusOr<Tensor> ReadOutput(const Input& input, int64_t offset, int64_t size,
                                  TensorFile& out) {
  if (offset < 0 || size < 4 || size > input.content.size() - offset || size % 4 != 0)
    return Invalid("its base64 is damaged");
  const Content text = input.content.Part(offset, size);
  TENSORCMP_ASSIGN_OR_RETURN(const std::string end, text.ReadText(size - 2, 2));
  const Content bytes(
      size / 4 * 3 - std::ranges::count(end, '='),
      [source = std::make_shared<Base64Source>(input.path, text)] { return source; });
  const Input inner{input.path, bytes, input.hints};
  TENSORCMP_ASSIGN_OR_RETURN(const std::string start,
                             bytes.ReadText(0, std::min<int64_t>(bytes.size(), 4)));
  TENSORCMP_ASSIGN_OR_RETURN(TensorFile file,
                             LooksLikeZip(start) ? ReadZip(inner) : ReadNpy(inner));
  if (file.tensors.size() != 1)
    return Invalid("it holds ", file.tensors.size(), " tensors in place of one");
  MergeFileInfo(file, out);
  return std::move(file.tensors[0]);
}

absl::StatusOr<TensorFile> ReadRunners(const Input& input, const nlohmann::json& runners) {
  TensorFile out{.format = "Polygraphy results"};
  // A runner's own name has the time in it, so it would pair with nothing.
  for (size_t runner = 0; runner < runners.size(); ++runner) {
    const auto& iterations = runners.at(runner).at(1).get_ref<const nlohmann::json::array_t&>();
    for (size_t iteration = 0; iteration < iterations.size(); ++iteration) {
      const std::string prefix =
          absl::StrCat(runners.size() > 1 ? absl::StrCat("runner", runner, "/") : "",
                       iterations.size() > 1 ? absl::StrCat(iteration, "/") : "");
      for (const auto& [place, name] : OutputsOf(iterations[iteration])) {
        const absl::StatusOr<Tensor> tensor = ReadOutput(input, place[0], place[1], out);
        out.tensors.emplace_back(tensor.value_or(Unreadable("", tensor.status()))).name =
            prefix + name;
        TENSORCMP_RETURN_IF_ERROR(CheckLimit("tensors", std::ssize(out.tensors), kMaxTensors));
      }
    }
  }
  out.notes.erase(std::ranges::unique(out.notes).begin(), out.notes.end());
  return out;
}

}  // namespace

bool LooksLikePolygraphy(std::string_view start) {
  absl::ConsumePrefix(&start, "\xEF\xBB\xBF");
  return absl::ConsumePrefix(&start, "{") &&
         absl::StripLeadingAsciiWhitespace(start).starts_with(R"("lst")");
}

absl::StatusOr<TensorFile> ReadPolygraphy(const Input& input) {
  TENSORCMP_ASSIGN_OR_RETURN(const std::string outline, OutlineOf(input.content));
  const auto check = [](int depth, nlohmann::json::parse_event_t, const nlohmann::json&) {
    if (depth > kMaxNesting) throw std::invalid_argument("it is nested too deeply");
    return true;
  };
  try {
    return ReadRunners(input, nlohmann::json::parse(outline, check).at("lst"));
  } catch (const std::exception& error) {
    return Invalid("it is truncated, or is not what Polygraphy's --save-outputs writes: ",
                   Printable(error.what()));
  }
}

}  // namespace tensorcmp
