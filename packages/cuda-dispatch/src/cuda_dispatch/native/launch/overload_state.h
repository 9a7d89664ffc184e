// What an overload holds. overload.cpp launches by it, and overload_type.cpp lets Python change it.
#pragma once
#include <cmath>
#include <map>
#include <optional>

#include "launch/arguments.h"
#include "launch/heat.h"
#include "launch/trial.h"

constexpr size_t CONFIGURATION_MEASURES = 12;

struct Parameter {
  Kind kind;
  size_t offset, rank;
  bool written;
  size_t first_measure;
  bool only_lent = false;  // written, if at all, by foreign code
};

// What launches with some measures do. Most launches repeat the measures of the one before, and so this.
struct Choice {
  bool is_valid = false;
  std::vector<int64_t> measures;
  Target target;
  Heat::Shape* shape = nullptr;
  std::shared_ptr<Trial> trial;
};

struct Overload {
  std::vector<Parameter> parameters;
  size_t parameter_bytes = 0, measure_count = CONFIGURATION_MEASURES;
  bool cooperative = false;
  int device = 0;
  std::vector<Variant> variants;
  std::map<void*, TensorMaps> tensor_maps;  // by function; never changed or removed, since launches point to them
  std::vector<std::shared_ptr<Trial>> trials;
  Heat heat;
  double large_size = INFINITY;  // a launch of this size is shown to Python before it runs
  uint64_t choices = 0;
  Choice choice;
  // The first byte and the end of each captured array that it may write. Not asked for until a tape cares.
  std::optional<std::vector<int64_t>> captured_writes;
};

// The kernel's parameter buffer, and the numbers that facts are about, in the order of overload.py.
struct Packed {
  SmallVector<uint64_t, 128> words;
  SmallVector<int64_t, 128> measures;
  char* bytes() { return reinterpret_cast<char*>(words.data()); }
};

enum ArrayMeasure { ALIGNMENT, OVERLAPS, SPAN, SHAPE };

bool pack(const Overload& overload, const Configuration& launch, const Arguments& arguments, Packed& packed);
