// Set-up that the executables share.
#pragma once

namespace tensorcmp {

// Makes the allocator keep freed chunk buffers. Otherwise each goes back to the kernel, and the
// page faults of getting it again halve a stream's rate.
void KeepFreedMemory();

}  // namespace tensorcmp
