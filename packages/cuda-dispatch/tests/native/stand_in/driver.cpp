// A stand-in for the CUDA driver, so that the code for GPUs runs without one. model.h says what it imitates.
// The settings STAND_IN_GPUS and STAND_IN_VERSION give the number of GPUs and the driver's CUDA version.
// A function declares its parameters only up to the last one that it reads.
#include <algorithm>
#include <cstdio>
#include <cstring>
#include <string>

#include "model.h"
#include "system.h"

namespace {

constexpr unsigned REGISTER_READ_ONLY = 8;

// By the values of CUdevice_attribute. Any other attribute is 0.
const std::map<int, int> DEVICE_ATTRIBUTES = {
    {1, 1024},       // MAX_THREADS_PER_BLOCK
    {2, 1024},       // MAX_BLOCK_DIM_X
    {3, 1024},       // MAX_BLOCK_DIM_Y
    {4, 64},         // MAX_BLOCK_DIM_Z
    {5, INT32_MAX},  // MAX_GRID_DIM_X
    {6, 65535},      // MAX_GRID_DIM_Y
    {7, 65535},      // MAX_GRID_DIM_Z
    {8, 49152},      // MAX_SHARED_MEMORY_PER_BLOCK
    {10, 32},        // WARP_SIZE
    {16, 2},         // MULTIPROCESSOR_COUNT
    {39, 2048},      // MAX_THREADS_PER_MULTIPROCESSOR
    {75, 9},         // COMPUTE_CAPABILITY_MAJOR
    {97, 101376},    // MAX_SHARED_MEMORY_PER_BLOCK_OPTIN
};
constexpr int ATTRIBUTES_OF_CUDA_12_0 = 130;

const std::map<int, int> FUNCTION_ATTRIBUTES = {
    {0, 1024},  // MAX_THREADS_PER_BLOCK
    {4, 32},    // NUM_REGS
};

std::map<std::string, int> newest_lookups;  // the highest version in which each function was asked for
std::set<std::pair<int, void*>> peers;
Function* last_launched = nullptr;

// A test's script for the milliseconds of each launch. A negative answer refuses the launch.
using Timer = double (*)(Function*, unsigned blocks, unsigned threads);
Timer timer = nullptr;
void (*observer)(void** parameters) = nullptr;  // a test's, which sees each launch
bool polling_waits = false;  // whether asking about an event counts as waiting for it

int value_in(const std::map<int, int>& table, int key) { return table.count(key) ? table.at(key) : 0; }

Result allocate(void** out, size_t size, Place place, bool managed) {
  return in_context([&] {
    char* address = static_cast<char*>(allocate_block(size));
    model.blocks[address] = {size, current_device, place, managed};
    return give(out, address);
  });
}

Result queue(void* stream) {
  return in_context([&] {
    model.queue(stream_of(stream));
    return SUCCESS;
  });
}

Result launch(Function* function, void* stream, double milliseconds = USUAL_MILLISECONDS) {
  if (milliseconds < 0) return LAUNCH_OUT_OF_RESOURCES;
  return in_context([&] {
    if (function->device != current_device || stream_of(stream)->device != current_device) return INVALID_HANDLE;
    last_launched = function;
    model.queue(stream_of(stream), milliseconds);
    return SUCCESS;
  });
}

}  // namespace

extern "C" {

// What tests ask

int stand_in_last() { return model.work.size() - 1; }
int stand_in_precedes(int first, int second) { return model.work.at(second).count(first); }
int stand_in_is_done(int number) { return model.done.count(number); }
int stand_in_was_done_before(int first, int second) { return model.done_when_queued.at(second).count(first); }
int stand_in_newest_lookup(const char* name) { return newest_lookups[name]; }
int stand_in_launched_attribute(int key) { return value_in(last_launched->attributes, key); }
void stand_in_set_timer(Timer script) { timer = script; }
void stand_in_set_observer(void (*given)(void**)) { observer = given; }
void stand_in_let_polling_wait(int waits) { polling_waits = waits; }

// Devices and contexts

Result cuGetProcAddress_v2(const char* name, void** out, int version, uint64_t, int* status) {
  std::lock_guard held(model.lock);
  newest_lookups[name] = std::max(newest_lookups[name], version);
  *out = nullptr;
  if (version > setting("STAND_IN_VERSION")) return INVALID_VALUE;
  *out = own_function(std::strcmp(name, "cuGetProcAddress") ? name : "cuGetProcAddress_v2");
  if (status) *status = *out ? 0 : 1;
  return SUCCESS;
}

Result cuInit() { return SUCCESS; }
Result cuDriverGetVersion(int* out) { return give(out, setting("STAND_IN_VERSION")); }
Result cuDeviceGetCount(int* out) { return give(out, setting("STAND_IN_GPUS")); }
Result cuDeviceGet(int* out, int ordinal) { return give(out, ordinal); }

Result cuDeviceGetName(char* out, int size) {
  std::snprintf(out, size, "Stand-in GPU");
  return SUCCESS;
}

Result cuDeviceGetUuid(char* out, int device) {
  std::memset(out, device, 16);
  return SUCCESS;
}

Result cuDeviceGetAttribute(int* out, int key) {
  if (setting("STAND_IN_VERSION") == 12000 && key >= ATTRIBUTES_OF_CUDA_12_0) return INVALID_VALUE;
  return give(out, value_in(DEVICE_ATTRIBUTES, key));
}

Result cuDeviceCanAccessPeer(int* out, int device, int peer) { return give(out, device != peer); }
Result cuDevicePrimaryCtxRetain(void** out, int device) { return give(out, model.contexts + device); }

Result cuCtxGetCurrent(void** out) {
  return give(out, current_device == NO_DEVICE ? nullptr : model.contexts + current_device);
}

Result cuCtxSetCurrent(char* context) { return give(&current_device, context ? context - model.contexts : NO_DEVICE); }

Result cuCtxGetDevice(int* out) {
  return in_context([&] { return give(out, current_device); });
}

Result cuCtxEnablePeerAccess(void* context) {
  return in_context([&] { return peers.emplace(current_device, context).second ? SUCCESS : PEER_ACCESS_ALREADY_ENABLED; });
}

Result cuCtxSynchronize() {
  return in_context([] {
    for (Stream* stream : model.streams)
      if (stream->device == current_device) extend(model.done, stream->past);
    return SUCCESS;
  });
}

// Memory

Result cuMemGetInfo(size_t* free, size_t* total) {
  *free = *total = size_t(1) << 32;
  return SUCCESS;
}

Result cuMemAlloc(void** out, size_t size) { return allocate(out, size, Place::Device, false); }
Result cuMemAllocManaged(void** out, size_t size) { return allocate(out, size, Place::Device, true); }
Result cuMemHostAlloc(void** out, size_t size) { return allocate(out, size, Place::Host, false); }

Result cuMemFree(char* address) {
  return in_context([&] {
    if (!model.blocks.erase(address)) return INVALID_VALUE;
    free_block(address);
    return SUCCESS;
  });
}

Result cuMemFreeHost(char* address) { return cuMemFree(address); }

Result cuMemHostRegister(char* address, size_t size, unsigned flags) {
  return in_context([&] {
    if (model.block_around(address)) return ALREADY_REGISTERED;
    if (!(flags & REGISTER_READ_ONLY) && !is_writable(address)) return INVALID_VALUE;
    model.blocks[address] = {size, current_device, Place::Host, false};
    return SUCCESS;
  });
}

Result cuMemHostUnregister(char* address) {
  return in_context([&] { return model.blocks.erase(address) ? SUCCESS : NOT_REGISTERED; });
}

Result cuMemHostGetDevicePointer(void** out, void* address) { return give(out, address); }

Result cuPointerGetAttributes(unsigned count, int* keys, int** answers, void* address) {
  constexpr int MEMORY_TYPE = 2, IS_MANAGED = 8, DEVICE_ORDINAL = 9;
  std::lock_guard held(model.lock);
  std::map<int, int> known;
  if (const Block* block = model.block_around(address))
    known = {{MEMORY_TYPE, int(block->place)}, {IS_MANAGED, block->managed}, {DEVICE_ORDINAL, block->device}};
  for (unsigned i = 0; i < count; i++) *answers[i] = value_in(known, keys[i]);
  return SUCCESS;
}

Result cuMemcpyAsync(void* target, void* source, size_t size, void* stream) {
  std::memmove(target, source, size);
  return queue(stream);
}

// From pageable memory, this waits for earlier work, and may return before its own bytes have landed.
Result cuMemcpyHtoD(void* target, void* source, size_t size) {
  return in_context([&] {
    extend(model.done, model.catch_up(stream_of(nullptr))->past);
    return cuMemcpyAsync(target, source, size, nullptr);
  });
}

Result cuMemsetD8Async(void* target, uint8_t byte, size_t size, void* stream) {
  std::memset(target, byte, size);
  return queue(stream);
}

// Streams and events

Result cuStreamCreate(void** out, unsigned non_blocking) {
  return in_context([&] { return give(out, model.make_stream(current_device, !non_blocking)); });
}

Result cuStreamGetCtx(void* stream, void** out) {
  return in_context([&] { return give(out, model.contexts + stream_of(stream)->device); });
}

Result cuStreamSynchronize(void* handle) {
  return in_context([&] {
    Stream* stream = stream_of(handle);
    if (stream->capturing) return CAPTURE_UNSUPPORTED;
    extend(model.done, model.catch_up(stream)->past);
    return SUCCESS;
  });
}

Result cuStreamQuery(void* stream) {
  return in_context([&] { return model.is_done(model.catch_up(stream_of(stream))->past) ? SUCCESS : NOT_READY; });
}

Result cuStreamWaitEvent(void* handle, Event* event) {
  return in_context([&] {
    Stream* stream = stream_of(handle);
    if (stream->capturing != event->captured) return CAPTURE_ISOLATION;
    extend(model.catch_up(stream)->past, event->past);
    return SUCCESS;
  });
}

Result cuEventCreate(Event** out) {
  return in_context([&] { return give(out, new Event{current_device}); });
}

Result cuEventRecord(Event* event, void* handle) {
  return in_context([&] {
    Stream* stream = stream_of(handle);
    if (event->device != stream->device) return INVALID_HANDLE;
    event->past = model.catch_up(stream)->past;
    event->captured = stream->capturing;
    return SUCCESS;
  });
}

Result cuEventQuery(Event* event) {
  std::lock_guard held(model.lock);
  if (polling_waits) extend(model.done, event->past);
  return model.is_done(event->past) ? SUCCESS : NOT_READY;
}

Result cuEventSynchronize(Event* event) {
  std::lock_guard held(model.lock);
  extend(model.done, event->past);
  return SUCCESS;
}

Result cuEventElapsedTime(float* out, Event* start, Event* end) {
  std::lock_guard held(model.lock);
  *out = 0;
  for (int number : end->past)
    if (!start->past.count(number)) *out += model.milliseconds[number];
  return model.is_done(end->past) ? SUCCESS : NOT_READY;
}

Result cuEventDestroy(Event* event) {
  delete event;
  return SUCCESS;
}

// Code. A module is a Function too, since all that matters of it is its device.

Result cuModuleLoadDataEx(Function** out) {
  return in_context([&] { return give(out, new Function{current_device, FUNCTION_ATTRIBUTES}); });
}

Result cuLibraryLoadData(void** out) { return give(out, new char); }
Result cuLibraryGetModule(Function** out) { return cuModuleLoadDataEx(out); }
Result cuModuleGetFunction(Function** out, Function* module) { return give(out, new Function(*module)); }
Result cuFuncGetAttribute(int* out, int key, Function* function) { return give(out, value_in(function->attributes, key)); }
Result cuFuncSetAttribute(Function* function, int key, int value) { return give(&function->attributes[key], value); }

// Only the strided copy is launched in the way that asks for this.
Result cuFuncGetParamInfo(Function*, size_t index, size_t*, size_t* size) {
  const size_t sizes[] = {8, 8, 8, 4, 1536};
  return index < std::size(sizes) ? give(size, sizes[index]) : INVALID_VALUE;
}

Result cuOccupancyMaxActiveBlocksPerMultiprocessor(int* out, Function*, int threads) { return give(out, 2048 / threads); }
Result cuOccupancyMaxPotentialBlockSize(int*, int* threads) { return give(threads, 256); }

using Size = unsigned;

// A map is these 16 words: the address, the type, the swizzle, and for each axis its extent, stride and box.
Result cuTensorMapEncodeTiled(uint64_t* map, int type, Size axes, void* address, uint64_t* extents, uint64_t* strides,
                              Size* box, Size*, int, int swizzle) {
  if (uintptr_t(map) % 64 || uintptr_t(address) % 16 || axes > 4) return INVALID_VALUE;
  std::fill_n(map, 16, 0);
  *map++ = uintptr_t(address), *map++ = type, *map++ = swizzle;
  for (Size axis = 0; axis < axes; axis++)
    *map++ = extents[axis], *map++ = axis ? strides[axis - 1] : 0, *map++ = box[axis];
  return SUCCESS;
}

Result cuLaunchKernel(Function* function, Size blocks, Size, Size, Size threads, Size, Size, Size, void* stream,
                      void** parameters) {
  if (observer) observer(parameters);
  return launch(function, stream, timer ? timer(function, blocks, threads) : USUAL_MILLISECONDS);
}

Result cuLaunchCooperativeKernel(Function* function, Size, Size, Size, Size, Size, Size, Size, void* stream) {
  return launch(function, stream);
}

struct LaunchConfiguration {
  Size grid[3], block[3], shared_bytes;
  void* stream;
};

Result cuLaunchKernelEx(LaunchConfiguration* configuration, Function* function) {
  return launch(function, configuration->stream);
}

// Graphs. A graph's handle is that of the stream which it was captured on.

Result cuStreamBeginCapture(Stream* stream) { return give(&stream->capturing, true); }

Result cuStreamEndCapture(Stream* stream, void** graph) {
  stream->capturing = false;
  return give(graph, stream);
}

Result cuStreamIsCapturing(void* stream, int* status) {
  return in_context([&] {
    if (model.waits_for_a_capture(stream_of(stream))) return CAPTURE_IMPLICIT;
    return give(status, stream_of(stream)->capturing);
  });
}

Result cuStreamGetCaptureInfo(void* stream, int* status, uint64_t*, void** graph) {
  *graph = stream;
  return cuStreamIsCapturing(stream, status);
}

Result cuGraphInstantiateWithFlags(void** out, void* graph) { return give(out, graph); }
Result cuGraphLaunch(void*, void* stream) { return queue(stream); }
Result cuUserObjectCreate(void** out, void* object) { return give(out, object); }
Result cuGraphRetainUserObject(void* graph) { return graph ? SUCCESS : INVALID_VALUE; }

// What has no effect on the model

Result cuThreadExchangeStreamCaptureMode() { return SUCCESS; }
Result cuStreamDestroy() { return SUCCESS; }
Result cuModuleUnload() { return SUCCESS; }
Result cuLibraryUnload() { return SUCCESS; }
Result cuGraphDestroy() { return SUCCESS; }
Result cuGraphExecDestroy() { return SUCCESS; }

}  // extern "C"
