// Headers that no library would write. test_saved_files.py reads the files that libraries do.
#include <filesystem>

#include "client/formats/tensor_file.h"
#include "client/lib/pairing.h"
#include "tests/support/data.h"
#include "tests/support/files.h"

namespace tensorcmp {
namespace {

using testing::ElementsAre;

class Formats : public testing::Test {
 protected:
  absl::StatusOr<TensorFile> Open(const std::string& name, const std::string& content,
                                  const FileHints& hints = {}) {
    return OpenTensorFile(folder_.Write(name, content), hints);
  }

  // A file that may be raw bytes opens, and its tensor has the fault.
  static absl::Status FaultOf(const absl::StatusOr<TensorFile>& file) {
    return file.ok() ? file->tensors.at(0).fault : file.status();
  }

  static std::string ReadBytes(const Tensor& tensor, int64_t first, int64_t count) {
    const Bytes bytes = tensor.source->Read(first, count).value();
    return {reinterpret_cast<const char*>(bytes.data),
            static_cast<size_t>(SizeBytes(tensor.type, count))};
  }

  static std::string Entry(const std::string& name, int begin, int end) {
    return absl::StrCat("\"", name, R"(": {"dtype": "U8", "shape": [)", end - begin,
                        R"(], "data_offsets": [)", begin, ", ", end, "]}");
  }

  TempFolder folder_;
};

TEST_F(Formats, NpyHeadersMayBeSpelledAnyWayThatPythonReads) {
  for (const char* header :
       {R"({"shape":(1,2),"fortran_order":False,"descr":"<u2"})",
        "{ 'descr' : '=u2' ,\n'fortran_order' : True, 'shape' : (1L, 2L,) , }  \n"}) {
    const Tensor tensor = Open("a.b.dat", NpyWithHeader(header, "wxyz")).value().tensors.at(0);
    EXPECT_EQ(tensor.name, "a.b");
    EXPECT_EQ(tensor.type, DType::kU16);
    EXPECT_THAT(tensor.shape, ElementsAre(1, 2));
    EXPECT_EQ(ReadBytes(tensor, 1, 1), "yz");
  }
}

TEST_F(Formats, FortranOrderGivesAnyRangeInRowMajorOrder) {
  std::string stored(60, ' ');
  for (int i = 0; i < 60; ++i)
    stored[i / 20 + 3 * (i / 5 % 4) + 12 * (i % 5)] = static_cast<char>('0' + i);
  const std::string header = "{'descr': '|u1', 'fortran_order': True, 'shape': (3, 4, 1, 5)}";
  const Tensor tensor = Open("f.npy", NpyWithHeader(header, stored)).value().tensors.at(0);
  std::ranges::sort(stored);
  for (int first = 0; first < 60; ++first) {
    for (int count = 1; first + count <= 60; ++count)
      ASSERT_EQ(ReadBytes(tensor, first, count), stored.substr(first, count));
  }
}

TEST_F(Formats, SafetensorsKeepTheHeadersOrder) {
  const std::string header =
      "{" + Entry("z", 1, 3) + R"(, "__metadata__": {"a": "b"}, )" + Entry("a", 0, 1) + "}  ";
  const TensorFile file = Open("model.bin", Safetensors(header, "xyz")).value();
  ASSERT_EQ(file.tensors.size(), 2);
  EXPECT_EQ(file.tensors[0].name, "z");
  EXPECT_EQ(ReadBytes(file.tensors[0], 0, 2), "yz");
}

TEST_F(Formats, EveryTruncationIsAnError) {
  for (const auto& [name, whole] :
       {std::pair{"t.npy", Npy("<u2", "(2,)", "wxyz")},
        {"t.safetensors", Safetensors("{" + Entry("a", 0, 4) + "}", "wxyz")}}) {
    ASSERT_OK(Open(name, whole).status());
    for (size_t size = 0; size < whole.size(); ++size) {
      EXPECT_THAT(Open(name, whole.substr(0, size)).status().message(),
                  testing::HasSubstr(size == 0 ? "empty" : "truncated"));
    }
  }
}

TEST_F(Formats, DamagedFilesAreRefusedWithTheirCause) {
  for (const auto& [content, cause] : std::vector<std::pair<std::string, std::string>>{
           {Npy("<u2", "(1,)", "wxyz"), "goes on after"},
           {Npy("<u2", "(-1,)", ""), "negative"},
           {Npy("<u2", "(4294967296, 4294967296)", ""), "2^56"},
           {Npy("<u2", "(a,)", ""), "damaged"},
           {Npy("<U8", "(0,)", ""), "strings"},
           {Npy("<V1", "(1,)", "x"), "--dtype"},
           {NpyWithHeader("{'descr': '<u2', 'shape': ()}", "xy"), "damaged"},
           {NpyWithHeader("{'descr': [('a', '<u2')]}", ""), "structured"},
           {"\x93NUMPY\x04\x01", "version 4.1"},
           {Safetensors(R"({"a": )", ""), "not valid JSON"},
           {Safetensors(R"({"a": 1})", ""), "no dtype"},
           {Safetensors(R"({"a": [[[[[[1]]]]]]})", ""), "no dtype"},
           {Safetensors(R"({"a": {"dtype": "F6_E2M3", "shape": [4], "data_offsets": [0, 3]}})",
                        "xyz"),
            "its type 'F6_E2M3'"},
           {std::string("\0\0\0\x10\0\0\0\0{}", 10), "limit of 100000000 bytes"},
           {Safetensors(R"({"a": {"dtype": "U8", "shape": [1.5]}})", ""), "whole numbers"},
           {Safetensors(R"({"a": {"dtype": "U8", "shape": [2], "data_offsets": [0, 1]}})", "x"),
            "needs 2 bytes"},
           {Safetensors("{" + Entry("a", 0, 1) + "," + Entry("a", 1, 2) + "}", "xy"),
            "two tensors named 'a'"},
           {Safetensors("{" + Entry("a", 0, 2) + "," + Entry("b", 1, 2) + "}", "xy"),
            "'b' starts at byte 1"},
           {Safetensors("{" + Entry("a", 0, 1) + "}", "xy"), "after its last tensor"},
           {"PK\x03\x04", "zip directory"},
           {"GGUF", "GGUF header is truncated"},
           {"1, 2, 3\n", "--dtype and --shape"}}) {
    EXPECT_THAT(FaultOf(Open("f", content)),
                testing::AllOf(IsInvalid(cause), IsInvalid(folder_.Path("f"))));
  }
}

TEST_F(Formats, RawBytesMustFitExactly) {
  EXPECT_EQ(ReadBytes(Open("r.bin", "wxyz", {DType::kF16, Dims{2}}).value().tensors.at(0), 0, 2),
            "wxyz");
  EXPECT_THAT(Open("r.bin", "wxyz", {DType::kF16, Dims{1}}).status(), IsInvalid("there are 4"));
}

TEST_F(Formats, RawBytesMayStartLikeASignature) {
  const std::string token_ids = MakeBits(DType::kI64, {101, 8827, 102}).bytes;
  EXPECT_THAT(FaultOf(Open("ids.bin", token_ids)).message(), testing::HasSubstr("truncated"));
  EXPECT_EQ(
      ReadBytes(Open("ids.bin", token_ids, {DType::kI64, Dims{3}}).value().tensors.at(0), 0, 3),
      token_ids);
  EXPECT_FALSE(Open("ids.safetensors", token_ids, {DType::kI64, Dims{3}}).ok());
}

TEST_F(Formats, AFileThatShrinksAfterOpeningIsAnError) {
  const Tensor tensor =
      Open("s.npy", Npy("|u1", "(1000000,)", std::string(1'000'000, 'x'))).value().tensors.at(0);
  std::filesystem::resize_file(folder_.Path("s.npy"), 200);
  for (const int64_t count : {1000, 1'000'000}) {
    EXPECT_THAT(tensor.source->Read(0, count).status(),
                IsError(absl::StatusCode::kDataLoss, "s.npy"));
  }
}

std::vector<std::string> Paired(const std::vector<Tensor>& actual,
                                const std::vector<Tensor>& expected,
                                const std::vector<Tensor>& bounds = {}) {
  std::vector<std::string> texts;
  for (const TensorPair& pair : PairByName(actual, expected, bounds)) {
    texts.push_back(pair.name + ":");
    for (const auto& tensor : {pair.actual, pair.expected, pair.bound}) {
      texts.back() += tensor ? tensor->name : "-";
    }
  }
  return texts;
}

TEST(Pairing, GoesByNameExceptForLoneTensors) {
  EXPECT_THAT(Paired({{"c"}, {"a"}}, {{"b"}, {"a"}}, {{"a"}}),
              ElementsAre("b:-b-", "a:aaa", "c:c--"));
  EXPECT_THAT(Paired({{"x"}}, {{"r"}}, {{"b"}}), ElementsAre("r:xrb"));
  EXPECT_THAT(Paired({{"x"}}, {{"r"}, {"s"}}), ElementsAre("r:-r-", "s:-s-", "x:x--"));
}

}  // namespace
}  // namespace tensorcmp
