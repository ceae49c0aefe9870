#include "server/daemon/logging.h"

#include <chrono>
#include <cstdio>
#include <memory>
#include <mutex>
#include <string>
#include <thread>

#include "absl/strings/str_cat.h"
#include "absl/time/time.h"
#include "base/text.h"
#include "spdlog/async.h"
#include "spdlog/sinks/base_sink.h"
#include "spdlog/spdlog.h"

namespace devbroker::server {
namespace {

constexpr size_t kQueuedEntries = 4096;
constexpr std::chrono::milliseconds kRest(2);

class LineFormatter final : public spdlog::formatter {
 public:
  explicit LineFormatter(LogFormat format) : format_(format) {}

  void format(const spdlog::details::log_msg& entry, spdlog::memory_buf_t& out) override {
    const std::string time =
        absl::FormatTime("%Y-%m-%dT%H:%M:%E6SZ", absl::FromChrono(entry.time), absl::UTCTimeZone());
    const spdlog::string_view_t name = spdlog::level::to_string_view(entry.level);
    const absl::string_view level(name.data(), name.size());
    const absl::string_view message(entry.payload.data(), entry.payload.size());
    const std::string line = format_ == LogFormat::kJson
                                 ? absl::StrCat(R"({"time":")", time, R"(","level":")", level,
                                                R"(","message":)", JsonString(message), "}\n")
                                 : absl::StrCat(time, " ", level, ": ", Printable(message), "\n");
    out.append(line.data(), line.data() + line.size());
  }

  std::unique_ptr<spdlog::formatter> clone() const override {
    return std::make_unique<LineFormatter>(format_);
  }

 private:
  LogFormat format_;
};

// Writes lines as fast as they are queued, but rests once it has caught up. To be woken for each
// line would take the log's thread a tenth of what a lease costs.
class RestingSink final : public spdlog::sinks::base_sink<std::mutex> {
 public:
  // It is used only by the thread of `queue`.
  explicit RestingSink(spdlog::details::thread_pool& queue) : queue_(queue) {}

 private:
  void sink_it_(const spdlog::details::log_msg& entry) override {
    spdlog::memory_buf_t line;
    formatter_->format(entry, line);
    std::fwrite(line.data(), 1, line.size(), stderr);
    if (queue_.queue_size() == 0) std::this_thread::sleep_for(kRest);
  }
  void flush_() override {}

  spdlog::details::thread_pool& queue_;
};

}  // namespace

Logging::Logging(LogFormat format, spdlog::level::level_enum level) {
  spdlog::init_thread_pool(kQueuedEntries, 1);
  spdlog::set_default_logger(
      spdlog::create_async_nb<RestingSink>("devbrokerd", *spdlog::thread_pool()));
  spdlog::set_formatter(std::make_unique<LineFormatter>(format));
  spdlog::set_level(level);
}

Logging::~Logging() {
  // The logger itself stays, switched off, for threads of gRPC's that outlive the server.
  spdlog::set_level(spdlog::level::off);
  spdlog::details::registry::instance().set_tp(nullptr);
}

}  // namespace devbroker::server
