// Converts keyword arguments to an Options message. A new field needs no code here.
#include "absl/strings/str_join.h"
#include "base/text.h"
#include "client/python/native/bindings.h"
#include "core/options/option_table.h"

namespace tensorcmp::python {
namespace {

using google::protobuf::FieldDescriptor;

template <class T>
T CastOrThrow(const FieldDescriptor& field, nb::handle value, std::string_view kind) {
  T result{};
  // float("1") and int(True) would succeed, and hide a mistake.
  const bool is_wrong_type = std::is_arithmetic_v<T> && !std::is_same_v<T, bool> &&
                             (nb::isinstance<nb::str>(value) || nb::isinstance<nb::bool_>(value));
  if (!is_wrong_type && nb::try_cast(value, result)) return result;
  const std::string message =
      absl::StrCat(field.name(), " must be ", kind, ", not ", nb::repr(value).c_str());
  throw nb::type_error(message.c_str());
}

// A switch follows Python's truthiness, except for strings, since "false" would mean true.
bool ToSwitch(const FieldDescriptor& field, nb::handle value) {
  if (nb::isinstance<nb::str>(value)) return CastOrThrow<bool>(field, value, "True or False");
  return static_cast<bool>(nb::bool_(value));
}

void SetField(const OptionInfo& option, nb::handle value, v1::Options& options) {
  const FieldDescriptor& field = option.field();
  const bool is_word =
      option.takes_word() || (option.name == "list_mismatches" && nb::str("all").equal(value));
  if (is_word) {
    const absl::Status status =
        SetOption(option, CastOrThrow<std::string>(field, value, "a string"), options);
    if (!status.ok()) Raise(status);
    return;
  }
  const auto& reflection = *v1::Options::GetReflection();
  switch (field.cpp_type()) {
    case FieldDescriptor::CPPTYPE_DOUBLE:
      return reflection.SetDouble(&options, &field, CastOrThrow<double>(field, value, "a number"));
    case FieldDescriptor::CPPTYPE_INT64:
      return reflection.SetInt64(&options, &field,
                                 CastOrThrow<int64_t>(field, value, "a whole number"));
    case FieldDescriptor::CPPTYPE_INT32:
      return reflection.SetInt32(&options, &field,
                                 CastOrThrow<int32_t>(field, value, "a whole number"));
    case FieldDescriptor::CPPTYPE_BOOL:
      return reflection.SetBool(&options, &field, ToSwitch(field, value));
    default:
      break;
  }
  const nb::object texts =
      nb::isinstance<nb::str>(value) ? nb::make_tuple(value) : nb::borrow(value);
  for (std::string& text :
       CastOrThrow<std::vector<std::string>>(field, texts, "a string or a list of strings")) {
    reflection.AddString(&options, &field, std::move(text));
  }
}

[[noreturn]] void RefuseOption(std::string_view name) {
  std::vector<std::string_view> names;
  for (const OptionInfo& option : OptionTable()) names.push_back(option.name);
  const std::string message = absl::StrCat("unknown option ", Quoted(name), "; the options are ",
                                           absl::StrJoin(names, ", "));
  throw nb::type_error(message.c_str());
}

}  // namespace

v1::Options ToOptions(const nb::dict& arguments) {
  v1::Options options;
  for (const auto& [key, value] : arguments) {
    const auto name = nb::cast<std::string_view>(key);
    const OptionInfo* option = FindOption(name);
    if (option == nullptr) RefuseOption(name);
    if (!value.is_none()) SetField(*option, value, options);
  }
  return options;
}

}  // namespace tensorcmp::python
