#include "tests/unit/cpu/machine_xml.h"

#include <utility>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"

namespace devbroker::cpu {
namespace {

Hardware Around(std::string type, std::string attributes, std::vector<Hardware> parts) {
  Hardware whole{std::move(type), std::move(attributes), 0, 0, std::move(parts)};
  for (const Hardware& part : whole.parts) {
    whole.online |= part.online;
    whole.present |= part.present;
  }
  return whole;
}

std::string Element(const Hardware& hardware, uint32_t nodes, const std::string& content) {
  return absl::StrFormat(R"(<object type="%s" %s cpuset="0x%08x" complete_cpuset="0x%08x" )"
                         R"(nodeset="0x%08x" complete_nodeset="0x%08x">%s</object>)",
                         hardware.type, hardware.attributes, hardware.online, hardware.present,
                         nodes, nodes, content);
}

std::string PartsOf(const Hardware& whole, uint32_t nodes) {  // NOLINT(misc-no-recursion)
  std::string xml;
  for (const Hardware& part : whole.parts) xml += Element(part, nodes, PartsOf(part, nodes));
  return xml;
}

}  // namespace

Hardware Core(const CpuList& online, const CpuList& offline) {
  std::vector<Hardware> threads;
  for (const uint32_t cpu : online) {
    threads.push_back({"PU", absl::StrFormat(R"(os_index="%d")", cpu), 1U << cpu, 1U << cpu});
  }
  Hardware core = Around("Core", "", std::move(threads));
  for (const uint32_t cpu : offline) core.present |= 1U << cpu;
  return Cache(1, {std::move(core)});
}

Hardware Cache(int level, std::vector<Hardware> parts) {
  return Around(absl::StrCat("L", level, "Cache"),
                absl::StrFormat(R"(depth="%d" cache_size="32768" cache_type="0")", level),
                std::move(parts));
}

std::string MachineXml(const std::vector<std::vector<Hardware>>& sockets) {
  std::vector<Hardware> packages;
  std::string content;
  for (size_t i = 0; i < sockets.size(); ++i) {
    const std::string index = absl::StrFormat(R"(os_index="%d")", i);
    const Hardware& package = packages.emplace_back(Around("Package", index, sockets[i]));
    const Hardware memory{"NUMANode", index + R"( local_memory="1073741824")", package.online,
                          package.present};
    content += Element(package, 1U << i, Element(memory, 1U << i, "") + PartsOf(package, 1U << i));
  }
  return absl::StrCat("<?xml version=\"1.0\"?>\n<topology version=\"2.0\">",
                      Element(Around("Machine", "", packages), (1U << sockets.size()) - 1, content),
                      "</topology>\n");
}

}  // namespace devbroker::cpu
