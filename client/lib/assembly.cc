#include "client/lib/assembly.h"

#include <re2/re2.h>

#include <algorithm>
#include <deque>
#include <map>
#include <unordered_set>

#include "absl/strings/ascii.h"
#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/text.h"
#include "client/lib/names.h"
#include "client/lib/pieces.h"
#include "client/lib/rearrange.h"

namespace tensorcmp {
namespace {

using Combine = Assembly::Combine;

absl::StatusOr<Tensor> Combined(const Assembly& assembly, std::vector<Tensor> parts) {
  switch (assembly.combine) {
    case Combine::kJoin:
      return JoinAlong(std::move(parts), assembly.axis);
    case Combine::kSum:
      return SumOf(std::move(parts));
    case Combine::kReplicated:
      return Replicated(std::move(parts));
    case Combine::kNone:
      break;
  }
  if (parts.size() == 1) return std::move(parts[0]);
  return Invalid(Quoted(parts[0].name), " and ", Quoted(parts[1].name),
                 " would get one name; add join, sum or replicated");
}

// Unlike in Python, a bound past the end is an error, since the tensor is then not what was meant.
absl::StatusOr<Tensor> Sliced(const Tensor& tensor, std::span<const Assembly::Range> ranges) {
  Dims offset(tensor.shape.size()), shape = tensor.shape;
  if (ranges.size() > shape.size())
    return Invalid("the slice has more axes than ", DimsText(shape));
  for (size_t axis = 0; axis < ranges.size(); ++axis) {
    const int64_t size = shape[axis];
    const auto bound = [&](int64_t at) { return at < 0 ? at + size : at; };
    const int64_t start = bound(ranges[axis].start.value_or(0)),
                  stop = bound(ranges[axis].stop.value_or(size));
    if (start < 0 || stop > size || (start >= stop && size > 0)) {
      return Invalid("the slice is empty, or reaches past axis ", axis, " of ",
                     DimsText(tensor.shape));
    }
    offset[axis] = start, shape[axis] = stop - start;
  }
  return Slice(tensor, offset, shape);
}

Dims Completed(Dims shape, int64_t count) {
  const auto open = std::ranges::find(shape, -1);
  if (open == shape.end()) return shape;
  *open = 1;
  const int64_t others = CountOf(shape);
  *open = others > 0 ? count / others : 0;
  return shape;
}

absl::StatusOr<Tensor> MakeTensor(const Assembly& assembly, std::vector<Tensor> parts) {
  TENSORCMP_ASSIGN_OR_RETURN(Tensor tensor, Combined(assembly, std::move(parts)));
  TENSORCMP_RETURN_IF_ERROR(tensor.fault);
  tensor.fit = nullptr, tensor.alias = nullptr;
  if (!assembly.slice.empty()) {
    TENSORCMP_ASSIGN_OR_RETURN(tensor, Sliced(tensor, assembly.slice));
  }
  if (assembly.permutation) {
    TENSORCMP_ASSIGN_OR_RETURN(tensor, Permute(tensor, *assembly.permutation));
  }
  return assembly.shape ? Reshape(tensor, Completed(*assembly.shape, CountOf(tensor.shape)))
                        : tensor;
}

struct Group {
  size_t place;                                  // The result takes the place of its first tensor.
  std::vector<std::pair<size_t, Tensor>> parts;  // Each comes with the number of its pattern.
};

absl::StatusOr<Tensor> MakeGroup(const Assembly& assembly, Group group) {
  std::ranges::sort(group.parts, [](const auto& a, const auto& b) {
    return a.first != b.first ? a.first < b.first : NaturalLess(a.second.name, b.second.name);
  });
  std::vector<Tensor> parts;
  std::vector<bool> is_matched(assembly.from.size());
  for (auto& [pattern, tensor] : group.parts)
    is_matched[pattern] = true, parts.push_back(std::move(tensor));
  const auto unmatched = std::ranges::find(is_matched, false);
  if (assembly.combine == Combine::kNone || unmatched == is_matched.end())
    return MakeTensor(assembly, std::move(parts));
  return Invalid("no tensor for it matches ",
                 Quoted(assembly.from[unmatched - is_matched.begin()]));
}

absl::Status ApplyAssembly(const Assembly& assembly, std::vector<Tensor>& tensors) {
  TENSORCMP_RETURN_IF_ERROR(CheckAssembly(assembly));
  std::deque<RE2> patterns;
  for (const std::string& text : assembly.from) patterns.emplace_back("^(?:" + text + ")$");
  std::vector<Tensor> result;
  std::map<std::string, Group> groups;
  for (Tensor& tensor : tensors) {
    std::string name;
    const auto found = std::ranges::find_if(patterns, [&](const RE2& pattern) {
      return RE2::Extract(tensor.name, pattern, assembly.name, &name);
    });
    if (found != patterns.end()) {
      const auto [group, is_new] = groups.try_emplace(name, result.size());
      if (is_new) result.emplace_back();
      group->second.parts.emplace_back(found - patterns.begin(), tensor);
    }
    if (found == patterns.end() || assembly.keeps_sources) result.push_back(std::move(tensor));
  }
  if (groups.empty() && !assembly.is_optional) {
    std::vector<std::string> names;
    names.reserve(result.size());
    for (const Tensor& tensor : result) names.push_back(tensor.name);
    return Invalid("no whole name matches ", QuotedList(assembly.from), "; the names are ",
                   QuotedList(names));
  }
  // A rank that is missing for one tensor would not show in a sum, or among copies.
  size_t most = 0;
  for (const auto& [name, group] : groups) most = std::max(most, group.parts.size());
  for (auto& [name, group] : groups) {
    Tensor& made = result[group.place];
    const size_t count = group.parts.size();
    const bool is_short = count < most && (assembly.combine == Combine::kSum ||
                                           assembly.combine == Combine::kReplicated);
    const absl::StatusOr<Tensor> tensor =
        is_short ? Invalid("it has ", count, " pieces, where others have ", most)
                 : MakeGroup(assembly, std::move(group));
    made = tensor.value_or(Tensor{.fault = Within(assembly.place, tensor.status())});
    made.name = name;
  }
  tensors = std::move(result);
  std::unordered_set<std::string_view> names;
  for (const Tensor& tensor : tensors) {
    if (!names.insert(tensor.name).second)
      return Invalid("two tensors would be called ", Quoted(tensor.name));
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<std::vector<Assembly::Range>> ParseSlice(std::string_view text) {
  std::vector<Assembly::Range> ranges;
  const auto read = [](std::string_view word, std::optional<int64_t>& bound) {
    return absl::StripAsciiWhitespace(word).empty() || absl::SimpleAtoi(word, &bound.emplace());
  };
  for (const std::string_view axis : absl::StrSplit(text, ',')) {
    const std::vector<std::string_view> words = absl::StrSplit(axis, ':');
    Assembly::Range& range = ranges.emplace_back();
    if (words.size() != 2 || !read(words[0], range.start) || !read(words[1], range.stop)) {
      return Invalid(Quoted(text), " is not a slice such as ':, 0:32000'");
    }
  }
  return ranges;
}

absl::Status CheckAssembly(const Assembly& assembly) {
  if (assembly.from.empty()) return Invalid("it needs from, such as from = 'rank\\d+/(.*)'");
  for (const std::string& pattern : assembly.from)
    TENSORCMP_RETURN_IF_ERROR(CheckRename({pattern, assembly.name}));
  return assembly.permutation ? CheckPermutation(*assembly.permutation) : absl::OkStatus();
}

absl::Status Assemble(std::span<const Assembly> assemblies, std::vector<Tensor>& tensors) {
  for (const Assembly& assembly : assemblies) {
    TENSORCMP_RETURN_IF_ERROR(Within(assembly.place, ApplyAssembly(assembly, tensors)));
  }
  return absl::OkStatus();
}

}  // namespace tensorcmp
