// Every reader takes its input as Content: the bytes of a file or of an archive member.
#pragma once

#include <google/protobuf/io/zero_copy_stream.h>

#include <span>
#include <string>

#include "client/lib/adapters.h"

namespace tensorcmp {

class Content {
 public:
  // Only a limited number of files stay open. The others are reopened for each read.
  static absl::StatusOr<Content> OfFile(const std::string& path);

  // Each call of `open` gives a source of the same `size` bytes.
  Content(int64_t size, std::function<SharedSource()> open)
      : size_(size), open_(std::move(open)), header_source_(open_()) {}

  int64_t size() const { return size_; }
  // These are meant for headers. They fail if the content ends before the range does.
  absl::StatusOr<Bytes> Read(int64_t offset, int64_t size) const;
  absl::StatusOr<std::string> ReadText(int64_t offset, int64_t size) const;
  // The caller checks the bounds for these two. Neither keeps alive what Read has opened.
  Content Part(int64_t offset, int64_t size) const;
  SharedSource Elements(DType type, int64_t offset = 0) const;

 private:
  int64_t size_;
  std::function<SharedSource()> open_;
  SharedSource header_source_;
};

// Reads content from its start, a piece at a time.
class ContentStream final : public google::protobuf::io::ZeroCopyInputStream {
 public:
  explicit ContentStream(Content content) : content_(std::move(content)) {}

  bool Next(const void** data, int* size) override;
  void BackUp(int count) override { at_ -= count; }
  bool Skip(int count) override;
  int64_t ByteCount() const override { return at_; }
  // Returns the error that ended the stream early, if any.
  const absl::Status& status() const { return status_; }

 private:
  Content content_;
  Bytes piece_;
  int64_t at_ = 0;
  absl::Status status_;
};

// Produces bytes that are available only in order, as from inflating or parsing.
class Decoder {
 public:
  virtual ~Decoder() = default;
  // Fills `out` with the next bytes. The caller asks for whole elements, and never past the end.
  virtual absl::Status Next(std::span<std::byte> out) = 0;
};

// Returns `size` decoded bytes. Reading backwards starts a new decoder. Errors start with `path`.
SharedSource MakeDecodedSource(std::string path, int64_t size,
                               std::function<std::unique_ptr<Decoder>()> start);

}  // namespace tensorcmp
