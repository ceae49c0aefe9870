// The conditions and weights of a Part, which make a selector of the caller's own.
//
//   const Part part{.conditions = {MinMemory(uint64_t{40} << 30), Not(VendorContains("intel"))},
//                   .weights = {PointsIf(OnNumaNode(0), 100)}};

#ifndef DEVBROKER_CUSTOM_SELECTOR_H_
#define DEVBROKER_CUSTOM_SELECTOR_H_

#include <cstdint>
#include <string>

#include "devbroker/v1/request.pb.h"

namespace devbroker {

// These two ignore letter case.
v1::DeviceCondition NameContains(const std::string& text);
v1::DeviceCondition VendorContains(const std::string& text);

v1::DeviceCondition MinMemory(uint64_t bytes);
v1::DeviceCondition MinFreeMemory(uint64_t bytes);
v1::DeviceCondition MinFreeUnits(uint32_t units);
v1::DeviceCondition OnNumaNode(uint32_t node);
v1::DeviceCondition Not(v1::DeviceCondition condition);

// Adds `points` to the score of each device that meets `condition`. A score below 0 rejects.
v1::DeviceWeight PointsIf(v1::DeviceCondition condition, int32_t points);

// Adds `points` for each free unit or whole GiB that a device has.
v1::DeviceWeight PointsPer(v1::DeviceMeasure measure, int32_t points);

}  // namespace devbroker

#endif  // DEVBROKER_CUSTOM_SELECTOR_H_
