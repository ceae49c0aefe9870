#include "devbroker/custom_selector.h"

#include <utility>

namespace devbroker {

v1::DeviceCondition NameContains(const std::string& text) {
  v1::DeviceCondition condition;
  condition.set_name_contains(text);
  return condition;
}

v1::DeviceCondition VendorContains(const std::string& text) {
  v1::DeviceCondition condition;
  condition.set_vendor_contains(text);
  return condition;
}

v1::DeviceCondition MinMemory(uint64_t bytes) {
  v1::DeviceCondition condition;
  condition.set_min_memory_bytes(bytes);
  return condition;
}

v1::DeviceCondition MinFreeMemory(uint64_t bytes) {
  v1::DeviceCondition condition;
  condition.set_min_free_memory_bytes(bytes);
  return condition;
}

v1::DeviceCondition MinFreeUnits(uint32_t units) {
  v1::DeviceCondition condition;
  condition.set_min_free_units(units);
  return condition;
}

v1::DeviceCondition OnNumaNode(uint32_t node) {
  v1::DeviceCondition condition;
  condition.set_numa_node(node);
  return condition;
}

v1::DeviceCondition Not(v1::DeviceCondition condition) {
  condition.set_negate(!condition.negate());
  return condition;
}

v1::DeviceWeight PointsIf(v1::DeviceCondition condition, int32_t points) {
  v1::DeviceWeight weight;
  *weight.mutable_condition() = std::move(condition);
  weight.set_points(points);
  return weight;
}

v1::DeviceWeight PointsPer(v1::DeviceMeasure measure, int32_t points) {
  v1::DeviceWeight weight;
  weight.set_per(measure);
  weight.set_points(points);
  return weight;
}

}  // namespace devbroker
