// Shows a report's messages as objects, with an attribute for each field.
#include <google/protobuf/text_format.h>

#include "absl/strings/ascii.h"
#include "base/arithmetic.h"
#include "client/python/native/bindings.h"
#include "client/report/json_reader.h"
#include "client/report/report.h"

namespace tensorcmp::python {
namespace {

namespace pb = google::protobuf;

nb::object FieldValue(const Message& parent, const pb::FieldDescriptor& field);

nb::object WrapPart(const Message& parent, const pb::Message& part) {
  const Message wrapped{{parent.message, &part}};
  if (part.GetDescriptor() != v1::Shape::descriptor()) return nb::cast(wrapped);
  return FieldValue(wrapped, *part.GetDescriptor()->field(0));
}

// `index` is ignored unless the field is repeated.
nb::object ItemValue(const Message& parent, const pb::FieldDescriptor& field, int index) {
  const pb::Message& message = *parent.message;
  const pb::Reflection& r = *message.GetReflection();
  const auto get = [&](auto single, auto repeated) {
    return field.is_repeated() ? (r.*repeated)(message, &field, index)
                               : (r.*single)(message, &field);
  };
  using R = pb::Reflection;
  switch (field.cpp_type()) {
    case pb::FieldDescriptor::CPPTYPE_DOUBLE:
      return nb::cast(get(&R::GetDouble, &R::GetRepeatedDouble));
    case pb::FieldDescriptor::CPPTYPE_INT64:
      return nb::cast(get(&R::GetInt64, &R::GetRepeatedInt64));
    case pb::FieldDescriptor::CPPTYPE_INT32:
      return nb::cast(get(&R::GetInt32, &R::GetRepeatedInt32));
    case pb::FieldDescriptor::CPPTYPE_BOOL:
      return nb::cast(get(&R::GetBool, &R::GetRepeatedBool));
    case pb::FieldDescriptor::CPPTYPE_STRING:
      return nb::cast(get(&R::GetString, &R::GetRepeatedString));
    case pb::FieldDescriptor::CPPTYPE_ENUM: {
      const pb::EnumValueDescriptor& value = *get(&R::GetEnum, &R::GetRepeatedEnum);
      return value.number() == 0 ? nb::none() : nb::cast(std::string_view(value.name()));
    }
    case pb::FieldDescriptor::CPPTYPE_MESSAGE:
      return WrapPart(parent, field.is_repeated() ? r.GetRepeatedMessage(message, &field, index)
                                                  : r.GetMessage(message, &field));
    default:
      Raise(absl::UnimplementedError(absl::StrCat(field.name(), " has no Python form")));
  }
}

nb::object FieldValue(const Message& parent, const pb::FieldDescriptor& field) {
  const pb::Reflection& reflection = *parent.message->GetReflection();
  if (!field.is_repeated()) {
    const bool absent = field.has_presence() && !reflection.HasField(*parent.message, &field);
    return absent ? nb::none() : ItemValue(parent, field, 0);
  }
  nb::list items;
  const int count = reflection.FieldSize(*parent.message, &field);
  for (int i = 0; i < count; ++i) items.append(ItemValue(parent, field, i));
  if (field.message_type() == v1::Label::descriptor()) {
    nb::dict labels;
    for (const nb::handle label : items) labels[label.attr("key")] = label.attr("value");
    return labels;
  }
  // These are shapes and coordinates, which can index an array only as tuples.
  if (field.cpp_type() == pb::FieldDescriptor::CPPTYPE_INT64) return nb::tuple(items);
  return items;
}

// Python calls this only for what the instance lacks, so each field is converted once.
nb::object GetAttribute(nb::pointer_and_handle<Message> self, const char* name) {
  const pb::Descriptor& type = *self.p->message->GetDescriptor();
  const pb::FieldDescriptor* field = type.FindFieldByName(name);
  if (field == nullptr) {
    throw nb::attribute_error(absl::StrCat(type.name(), " has no field '", name, "'").c_str());
  }
  nb::object value = FieldValue(*self.p, *field);
  nb::setattr(self.h, name, value);
  return value;
}

nb::list Attributes(nb::pointer_and_handle<Message> self) {
  nb::list names = nb::steal<nb::list>(PyObject_Dir(self.h.type().ptr()));
  const pb::Descriptor& type = *self.p->message->GetDescriptor();
  for (int i = 0; i < type.field_count(); ++i)
    names.append(std::string_view(type.field(i)->name()));
  return names;
}

std::string Describe(const Message& self) {
  const DefaultArithmetic arithmetic;
  pb::TextFormat::Printer printer;
  printer.SetSingleLineMode(true);
  std::string text;
  std::ignore = printer.PrintToString(*self.message, &text);
  return absl::StrCat("<", self.message->GetDescriptor()->name(), " ", text, ">");
}

nb::bytes Pickle(const WholeReport& self) {
  const std::string bytes = self.get().SerializeAsString();
  return nb::bytes(bytes.data(), bytes.size());
}

void Unpickle(WholeReport& self, const nb::bytes& bytes) {
  const auto report = std::make_shared<Report>();
  if (!report->ParseFromString({bytes.c_str(), bytes.size()})) Raise(Invalid("it is no report"));
  new (&self) WholeReport{{report}};
}

nb::object LoadReport(const nb::object& path) {
  const std::string own =
      PathOf(nb::cast<nb::bytes>(nb::module_::import_("os").attr("fsencode")(path)));
  Results results(Results::Storage::kInMemory);
  OrRaise([&] {
    const WithoutGil released;
    return ReadReportFile(own, results);
  }());
  return WrapReport(std::move(results.mutable_head()));
}

}  // namespace

nb::object WrapReport(Report report) {
  return nb::cast(WholeReport{{std::make_shared<const Report>(std::move(report))}});
}

void BindReports(nb::module_& module) {
  const auto passed = [](const WholeReport& self) {
    return self.get().verdict() == v1::VERDICT_PASS;
  };
  const auto text = [](const WholeReport& self) {
    return std::string(absl::StripTrailingAsciiWhitespace(TextReport(self.get())));
  };
  nb::class_<Message>(module, "Message", nb::dynamic_attr(), "Part of a report.")
      .def("__getattr__", GetAttribute)
      .def("__dir__", Attributes)
      .def("__repr__", Describe);
  nb::class_<WholeReport, Message>(module, "Report",
                                   "The verdict and figures. It is true only if all passed.")
      .def_static("load", LoadReport, nb::arg("path"), "Reads a JSON report.")
      .def_prop_ro("passed", passed)
      .def("__bool__", passed)
      .def("__str__", text)
      .def("__repr__", text)
      .def("to_json", [](const WholeReport& self) { return OrRaise(JsonReport(self.get())); })
      .def("to_html", [](const WholeReport& self) { return HtmlReport(self.get()); })
      .def("__getstate__", Pickle)
      .def("__setstate__", Unpickle);
}

}  // namespace tensorcmp::python
