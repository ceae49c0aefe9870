#ifndef DEVBROKER_SERVER_HEALTH_DEVICE_BOOK_H_
#define DEVBROKER_SERVER_HEALTH_DEVICE_BOOK_H_

#include <deque>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/callback.h"
#include "base/strand.h"
#include "server/clock/clock.h"
#include "server/store/device_record.h"
#include "server/store/store.h"

namespace devbroker::server {

// The cordons and quarantines, and their copy on disk. A cordon changes only once the disk has it.
// A quarantine changes at once, since a failing disk must not keep a sick device open, and is
// written until that succeeds. All of it is for one strand, where its callbacks run too.
class DeviceBook {
 public:
  using Edit = std::function<absl::Status(std::optional<Cordon>&)>;

  DeviceBook(Store& store, Clock& clock, Strand& strand, std::vector<DeviceRecord> stored);

  // By device id.
  const std::map<std::string, Cordon>& cordons() const { return cordons_; }
  const std::map<std::string, Quarantine>& quarantines() const { return quarantines_; }

  // `edit` sees the outcome of every earlier change, and may refuse. `done` comes before any later
  // change is made.
  void ChangeCordon(std::string id, Edit edit, Done done);
  void SetQuarantine(const std::string& id, std::optional<Quarantine> quarantine);

 private:
  struct Change {
    std::string id;
    Edit edit;
    Done done;
  };

  void StoreQuarantine(const std::string& id);
  // Writes the first change that its edit accepts.
  void WriteNext();
  void OnWritten(const std::optional<Cordon>& cordon, const absl::Status& status);

  Store& store_;
  Clock& clock_;
  Strand& strand_;
  std::map<std::string, Cordon> cordons_;
  std::map<std::string, Quarantine> quarantines_;
  std::deque<Change> changes_;  // The first is being written.
};

}  // namespace devbroker::server

#endif  // DEVBROKER_SERVER_HEALTH_DEVICE_BOOK_H_
