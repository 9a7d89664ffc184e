#include "launch/routes.h"

namespace {

constexpr int MOST_ROUTES_WITH_OBJECTS = 16;  // to one overload

uint64_t hash_of(const Arguments& arguments) {
  uint64_t hash = 0;
  for (size_t i = 0; i < arguments.key.size(); i++) hash = 33 * hash + arguments.key[i];
  return hash;
}

// A program may make a new class or function for each launch. Gives what must be dropped for one more.
Route take_spare(std::vector<Route>& routes, PyObject* overload) {
  auto has_objects = [&](const Route& route) { return route.overload.get() == overload && route.named.size(); };
  if (std::count_if(routes.begin(), routes.end(), has_objects) < MOST_ROUTES_WITH_OBJECTS) return {};
  auto oldest = std::find_if(routes.begin(), routes.end(), has_objects);
  Route spare = std::move(*oldest);
  routes.erase(oldest);
  return spare;
}

}  // namespace

const Route* Routes::search(const Configuration& configuration, const Arguments& arguments) {
  uint64_t hash = hash_of(arguments);
  for (const Route& route : routes_)
    if (route.hash == hash && route.admits(configuration, arguments)) return last_ = &route;
  return nullptr;
}

void Routes::add(const Arguments& arguments, std::vector<Size> sizes, PyObject* overload, bool needs_python) {
  for (const Route& route : routes_)
    if (route.sizes == sizes && route.has_key_of(arguments)) return;
  const uint64_t* key = arguments.key.data();
  Route route{{key, key + arguments.key.size()}, hash_of(arguments), std::move(sizes), share(overload), needs_python};
  for (size_t i = 0; i < arguments.named.size(); i++) route.named.push_back(share(arguments.named[i]));
  last_ = nullptr;
  Route dropped = take_spare(routes_, overload);  // freed last, since that may run Python
  routes_.push_back(std::move(route));
}

void Routes::clear() {
  std::vector<Route> dropped;
  last_ = nullptr;
  dropped.swap(routes_);
}

int Routes::traverse(visitproc visit, void* arg) const {
  for (const Route& route : routes_) {
    Py_VISIT(route.overload.get());
    for (const Owned& object : route.named) Py_VISIT(object.get());
  }
  return 0;
}
