#include <optional>

#include "base/error.h"
#include "base/status_macros.h"
#include "devbroker/v1/job.grpc.pb.h"
#include "server/rpc/from_api.h"
#include "server/rpc/job_from_api.h"
#include "server/rpc/job_session.h"
#include "server/rpc/services.h"
#include "server/rpc/task_stream.h"
#include "server/rpc/to_api.h"
#include "server/rpc/unary_call.h"

namespace devbroker::server {
namespace {

using StreamReactor = grpc::ServerBidiReactor<v1::StreamNonzeroRequest, v1::StreamNonzeroResponse>;

class NonzeroStream final : public ChunkStream<StreamReactor, v1::StreamNonzeroResponse> {
 public:
  NonzeroStream(Dispatcher& dispatcher, absl::StatusOr<Caller> caller)
      : dispatcher_(dispatcher), caller_(std::move(caller)) {}

 private:
  void Begin() override { caller_.ok() ? StartRead(&request_) : Close(caller_.status()); }

  void OnReadDone(bool ok) override {
    Post([this, ok] {
      if (closed()) return;
      if (const absl::Status status = ok ? Take() : EndInput(); !status.ok()) {
        admitted_ = {};  // Before the caller hears, so that its retry finds the room.
        Close(status);
      }
    });
  }

  absl::Status Take() {
    if (writer_ && request_.has_chunk()) {
      RETURN_IF_ERROR(writer_->Append(request_.chunk()));
    } else if (!writer_ && request_.has_job()) {
      const v1::NonzeroJob& job = request_.job();
      ASSIGN_OR_RETURN(admitted_,
                       AdmitJob(dispatcher_.workspaces(), *caller_, job, NonzeroOutput::kWindows));
      if (!job.has_streamed() || job.dry_run()) return RunJob();
      writer_.emplace(InputWriter(admitted_, job.streamed()));
    } else {
      return OutOfOrder();
    }
    StartRead(&request_);
    return absl::OkStatus();
  }

  absl::Status EndInput() {
    RETURN_IF_ERROR(writer_ ? writer_->Finish() : OutOfOrder());
    return RunJob();
  }

  absl::Status RunJob() {
    request_.Clear();
    Follow(dispatcher_.Run(std::move(admitted_), listener()));
    return absl::OkStatus();
  }

  static absl::Status OutOfOrder() {
    return Error(reason::kBadRequest, "StreamNonzero takes one job, then the chunks of its input");
  }

  void FillOpening(const JobReport& job, v1::StreamNonzeroResponse& response) override {
    if (job.nonzero) *response.mutable_counted() = ToApi(*job.nonzero);
  }

  bool FillClosing(const JobReport& job, v1::StreamNonzeroResponse& response) override {
    *response.mutable_job() = ToApi(job);
    return true;
  }

  Dispatcher& dispatcher_;
  const absl::StatusOr<Caller> caller_;
  v1::StreamNonzeroRequest request_;
  AdmittedJob admitted_;
  std::optional<TensorWriter> writer_;
};

// Answers `call` with a job, and returns whether the caller was still there.
template <typename Response>
auto AnswerWithJob(const std::shared_ptr<UnaryCall>& call, Response* response) {
  return [call, response](const absl::StatusOr<JobReport>& job) {
    return call->Answer(job.status(), [&] { *response->mutable_job() = ToApi(*job); });
  };
}

class JobService final : public BrokerService<v1::JobService> {
 public:
  JobService(Broker broker, Gate& gate, JobSessions& sessions)
      : BrokerService(std::move(broker), gate), sessions_(sessions) {}

  UnaryReactor* Nonzero(CallContext* context, const v1::NonzeroRequest* request,
                        v1::NonzeroResponse* response) override {
    return AnswerLater(
        gate(), context, request, [&](const Visitor& caller, const auto& call) -> absl::Status {
          ASSIGN_OR_RETURN(AdmittedJob admitted,
                           AdmitJob(dispatcher().workspaces(), caller, request->job(),
                                    NonzeroOutput::kOneWindow));
          const std::shared_ptr<Task> task = dispatcher().Run(
              std::move(admitted), [call, response](const JobReport& job, Window window) {
                call->Answer(job.error, [&] { FillResult(job, std::move(window), *response); });
              });
          call->IfCancelled([task] { task->Cancel(); });
          return absl::OkStatus();
        });
  }

  UnaryReactor* AddScalar(CallContext* context, const v1::AddScalarRequest* request,
                          v1::AddScalarResponse* response) override {
    return AnswerLater(
        gate(), context, request, [&](const Visitor& caller, const auto& call) -> absl::Status {
          ASSIGN_OR_RETURN(AdmittedJob admitted,
                           AdmitJob(dispatcher().workspaces(), caller, request->job()));
          const std::shared_ptr<Task> task = dispatcher().Run(
              std::move(admitted), [call, response](const JobReport& job, const Window&) {
                call->Answer(job.error, [&] { *response->mutable_job() = ToApi(job); });
              });
          call->IfCancelled([task] { task->Cancel(); });
          return absl::OkStatus();
        });
  }

  StreamReactor* StreamNonzero(CallContext* context) override {
    return NonzeroStream::Start<NonzeroStream>(dispatcher(),
                                               gate().Admit(context, v1::StreamNonzeroRequest()));
  }

  SessionReactor* RunJobs(CallContext* context) override {
    return sessions_.Start(gate().Admit(context, v1::RunJobsRequest()));
  }

  UnaryReactor* SubmitJob(CallContext* context, const v1::SubmitJobRequest* request,
                          v1::SubmitJobResponse* response) override {
    return AnswerLater(
        gate(), context, request, [&](const Visitor& caller, const auto& call) -> absl::Status {
          RETURN_IF_ERROR(CheckRequestId(request->request_id()));
          if (request->has_add_scalar()) {
            const v1::AddScalarJob& job = request->add_scalar();
            dispatcher().Submit(caller, job.queue().lease_id(),
                                AdmitJob(dispatcher().workspaces(), caller, job),
                                request->request_id(), AnswerWithJob(call, response));
            return absl::OkStatus();
          }
          const v1::NonzeroJob& job = request->nonzero();
          if (!job.has_queue() || (job.output() != v1::NONZERO_OUTPUT_BUFFER &&
                                   job.output() != v1::NONZERO_OUTPUT_COUNT)) {
            return Error(
                reason::kBadRequest,
                "a submitted job must name a lease, and its output must be a buffer or the count");
          }
          dispatcher().Submit(
              caller, job.queue().lease_id(),
              AdmitJob(dispatcher().workspaces(), caller, job, NonzeroOutput::kOneWindow),
              request->request_id(), AnswerWithJob(call, response));
          return absl::OkStatus();
        });
  }

  UnaryReactor* WaitJob(CallContext* context, const v1::WaitJobRequest* request,
                        v1::WaitJobResponse* response) override {
    return Inquire(context, *request, response, Dispatcher::Inquiry::kWait);
  }

  UnaryReactor* GetJob(CallContext* context, const v1::GetJobRequest* request,
                       v1::GetJobResponse* response) override {
    return Inquire(context, *request, response, Dispatcher::Inquiry::kGet);
  }

  UnaryReactor* CancelJob(CallContext* context, const v1::CancelJobRequest* request,
                          v1::CancelJobResponse* response) override {
    return Inquire(context, *request, response, Dispatcher::Inquiry::kCancel);
  }

  UnaryReactor* Synchronize(CallContext* context, const v1::SynchronizeRequest* request,
                            v1::SynchronizeResponse* response) override {
    return AnswerLater(
        gate(), context, request, [&](const Visitor& caller, const auto& call) -> absl::Status {
          ASSIGN_OR_RETURN(const SynchronizeTarget target, FromApi(*request, broker().inventory()));
          call->IfCancelled(dispatcher().Synchronize(
              caller, target, [call, response](const absl::StatusOr<Synchronized>& done) {
                return call->Answer(done.status(), [&] { *response = ToApi(*done); });
              }));
          return absl::OkStatus();
        });
  }

 private:
  Dispatcher& dispatcher() const { return broker().dispatcher; }

  template <typename Request, typename Response>
  UnaryReactor* Inquire(CallContext* context, const Request& request, Response* response,
                        Dispatcher::Inquiry inquiry) {
    return AnswerLater(gate(), context, &request, [&](const Visitor& caller, const auto& call) {
      call->IfCancelled(dispatcher().Inquire(caller, request.lease_id(), request.job_id(), inquiry,
                                             AnswerWithJob(call, response)));
      return absl::OkStatus();
    });
  }

  JobSessions& sessions_;
};

}  // namespace

std::unique_ptr<grpc::Service> MakeJobService(Broker broker, Gate& gate, JobSessions& sessions) {
  return std::make_unique<JobService>(std::move(broker), gate, sessions);
}

}  // namespace devbroker::server
