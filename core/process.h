// Set-up that the executables share.
#pragma once

namespace tensorcmp {

// Makes the allocator keep freed chunk buffers. Otherwise each goes back to the kernel, and the
// page faults of getting it again halve a stream's rate.
void KeepFreedMemory();

// Gives what the allocator has kept back to the kernel.
void ReleaseFreedMemory();

}  // namespace tensorcmp
