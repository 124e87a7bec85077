// Names of types and fields, and users' names in messages.
#include <google/protobuf/descriptor.pb.h>

#include "absl/strings/ascii.h"
#include "base/text.h"
#include "tests/support/data.h"

namespace tensorcmp {
namespace {

TEST(Types, HaveTheSameNamesOnTheWire) {
  for (const TypeInfo& info : kTypes) {
    EXPECT_EQ(v1::DataType_Name(ToWire(info.type)),
              "DATA_TYPE_" + absl::AsciiStrToUpper(info.name));
    EXPECT_EQ(&Info(info.type), &info);
  }
}

TEST(Messages, StateTheJsonNamesThatGrpcurlNeeds) {
  const auto* service = v1::Pair::descriptor()->file();
  for (int i = 0; i <= service->dependency_count(); ++i) {
    const auto* file = i == 0 ? service : service->dependency(i - 1);
    google::protobuf::FileDescriptorProto reflected;
    file->CopyTo(&reflected);
    for (const auto& message : reflected.message_type()) {
      for (const auto& field : message.field()) {
        const auto* known =
            file->FindMessageTypeByName(message.name())->FindFieldByName(field.name());
        EXPECT_EQ(field.has_json_name() ? field.json_name() : field.name(),
                  known->camelcase_name());
      }
    }
  }
}

TEST(Printable, EscapesControlsAndBrokenUtf8Only) {
  EXPECT_EQ(Printable("слой/0 'é'"), "слой/0 'é'");
  EXPECT_EQ(Printable("a\x1b[2J\n\xc2\x9b\xff\xc2"), R"(a\x1b[2J\x0a\u009b\xff\xc2)");
}

}  // namespace
}  // namespace tensorcmp
