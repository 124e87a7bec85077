// The bytes of a file or of an archive's member, as every reader takes them.
#pragma once

#include <google/protobuf/io/zero_copy_stream.h>

#include <span>
#include <string>

#include "client/lib/adapters.h"

namespace tensorcmp {

class Content {
 public:
  // Only so many files stay open at a time. The others are opened again for each read.
  static absl::StatusOr<Content> OfFile(const std::string& path);

  // Each call of `open` gives a source of the same `size` bytes.
  Content(int64_t size, std::function<SharedSource()> open)
      : size_(size), open_(std::move(open)), own_(open_()) {}

  int64_t size() const { return size_; }
  // For headers. It fails if the content ends before the range does.
  absl::StatusOr<Bytes> Read(int64_t offset, int64_t size) const;
  absl::StatusOr<std::string> ReadText(int64_t offset, int64_t size) const;
  // The caller checks that these two lie inside the content. Neither keeps what Read has opened.
  Content Part(int64_t offset, int64_t size) const;
  SharedSource Elements(DType type, int64_t offset = 0) const;

 private:
  int64_t size_;
  std::function<SharedSource()> open_;
  SharedSource own_;
};

// Reads content from its start, a piece at a time.
class ContentStream final : public google::protobuf::io::ZeroCopyInputStream {
 public:
  explicit ContentStream(Content content) : content_(std::move(content)) {}

  bool Next(const void** data, int* size) override;
  void BackUp(int count) override { at_ -= count; }
  bool Skip(int count) override;
  int64_t ByteCount() const override { return at_; }
  // Why it stopped early, if it did.
  const absl::Status& status() const { return status_; }

 private:
  Content content_;
  Bytes piece_;
  int64_t at_ = 0;
  absl::Status status_;
};

// Makes bytes that can only be had in order, as by inflating or parsing.
class Decoder {
 public:
  virtual ~Decoder() = default;
  // Fills `out` with the next bytes, which exist. It is always asked for whole elements.
  virtual absl::Status Next(std::span<std::byte> out) = 0;
};

// A source of `size` bytes. Reading backwards starts another decoder. Errors start with `path`.
SharedSource MakeDecodedSource(std::string path, int64_t size,
                               std::function<std::unique_ptr<Decoder>()> start);

}  // namespace tensorcmp
