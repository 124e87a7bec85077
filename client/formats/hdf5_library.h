// Wraps the HDF5 library's handles, errors and lock.
#pragma once

#include <hdf5.h>

#include <mutex>
#include <utility>

#include "base/status.h"

namespace tensorcmp::hdf5 {

// Every call into the library needs one of these alive. Not every build of it is safe on several
// threads, and it would print its errors.
class Session {
 public:
  Session() : lock_(Mutex()) {
    // Handles may still be open when the process ends, and other threads may be using them.
    [[maybe_unused]] static const herr_t once = H5dont_atexit();
    H5Eget_auto2(H5E_DEFAULT, &printer_, &printer_data_);
    H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  }
  Session(const Session&) = delete;
  Session& operator=(const Session&) = delete;
  ~Session() { H5Eset_auto2(H5E_DEFAULT, printer_, printer_data_); }

 private:
  static std::recursive_mutex& Mutex() {
    static std::recursive_mutex mutex;
    return mutex;
  }

  std::scoped_lock<std::recursive_mutex> lock_;
  H5E_auto2_t printer_ = nullptr;
  void* printer_data_ = nullptr;
};

// Turns a negative result into the innermost cause that the library has recorded.
inline absl::Status Checked(int64_t result) {
  if (result >= 0) return absl::OkStatus();
  std::string cause = "an unknown error";
  const auto take = [](unsigned depth, const H5E_error2_t* error, void* text) -> herr_t {
    if (depth == 0 && error->desc != nullptr) *static_cast<std::string*>(text) = error->desc;
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, take, &cause);
  return Invalid("the HDF5 library cannot read it: ", cause);
}

class Handle {
 public:
  Handle() = default;
  Handle(Handle&& other) noexcept : id_(std::exchange(other.id_, H5I_INVALID_HID)) {}
  Handle& operator=(Handle&& other) noexcept {
    std::swap(id_, other.id_);
    return *this;
  }
  ~Handle() {
    if (id_ < 0) return;
    const Session session;
    H5Idec_ref(id_);
  }

  // Takes the result of a call that opens or creates something.
  static absl::StatusOr<Handle> Of(hid_t id) {
    TENSORCMP_RETURN_IF_ERROR(Checked(id));
    Handle handle;
    handle.id_ = id;
    return handle;
  }

  hid_t operator*() const { return id_; }

 private:
  hid_t id_ = H5I_INVALID_HID;
};

// Takes no lock on the file, which would stop its owner from saving it again.
inline absl::StatusOr<Handle> OpenFile(const std::string& path) {
  TENSORCMP_ASSIGN_OR_RETURN(const Handle access, Handle::Of(H5Pcreate(H5P_FILE_ACCESS)));
  TENSORCMP_RETURN_IF_ERROR(Checked(H5Pset_file_locking(*access, false, true)));
  return Handle::Of(H5Fopen(path.c_str(), H5F_ACC_RDONLY, *access));
}

// Refuses links into other files, through which a file could have any other one read.
inline absl::StatusOr<Handle> OpenObject(hid_t parent, const std::string& name) {
  TENSORCMP_ASSIGN_OR_RETURN(const Handle access, Handle::Of(H5Pcreate(H5P_LINK_ACCESS)));
  bool leaves_file = false;
  const auto refuse = [](const char*, const char*, const char*, const char*, unsigned*, hid_t,
                         void* flag) -> herr_t {
    *static_cast<bool*>(flag) = true;
    return -1;
  };
  TENSORCMP_RETURN_IF_ERROR(Checked(H5Pset_elink_cb(*access, refuse, &leaves_file)));
  absl::StatusOr<Handle> object = Handle::Of(H5Oopen(parent, name.c_str(), *access));
  if (leaves_file) return Invalid("it is a link into another file; compare that file itself");
  return object;
}

}  // namespace tensorcmp::hdf5
