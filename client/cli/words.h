// The API's values, as people read them.

#ifndef DEVBROKER_CLIENT_CLI_WORDS_H_
#define DEVBROKER_CLIENT_CLI_WORDS_H_

#include <google/protobuf/descriptor.h>
#include <google/protobuf/duration.pb.h>
#include <google/protobuf/generated_enum_reflection.h>
#include <google/protobuf/timestamp.pb.h>

#include <cstdint>
#include <string>

#include "absl/time/time.h"
#include "absl/types/span.h"
#include "devbroker/v1/device.pb.h"

namespace devbroker::cli {

// "gpu" for DEVICE_TYPE_GPU. A value from a newer daemon is its number.
std::string EnumWord(const google::protobuf::EnumDescriptor& type, int number);

template <typename Enum>
std::string Word(Enum value) {
  return EnumWord(*google::protobuf::GetEnumDescriptor<Enum>(), value);
}

// "numa", "L3_cache" or "next_partitionable".
std::string SyclName(v1::AffinityDomain domain);

// "equally, by counts or by affinity domain (numa, L2_cache), into at most 8", or "no".
std::string FormatSplitting(const v1::Splitting& splitting);

absl::Time ToTime(const google::protobuf::Timestamp& time);
absl::Duration ToDuration(const google::protobuf::Duration& duration);

// "2026-03-01 14:05:09 CET", in the local time zone.
std::string FormatMoment(absl::Time time);
std::string FormatTime(const google::protobuf::Timestamp& time);

// "41us", "3.2ms", "1.5s" or "59m58s": the longer, the coarser.
std::string FormatRoughly(absl::Duration duration);

// "0-3,8".
std::string FormatUnits(absl::Span<const uint32_t> units);

}  // namespace devbroker::cli

#endif  // DEVBROKER_CLIENT_CLI_WORDS_H_
