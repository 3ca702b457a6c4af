#include "tests/bench/grpc_baseline.h"

#include <cstring>
#include <vector>

#include <grpcpp/create_channel.h>
#include <grpcpp/security/credentials.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include "kiln/v1/device.grpc.pb.h"

namespace kiln::bench {
namespace {

constexpr uint64_t kChunkBytes = 1 << 20;

// The synchronous API, which has no hand-over between threads, is gRPC's quickest for one caller.
class BareService final : public v1::Device::Service {
  grpc::Status KeepSession(grpc::ServerContext* /*context*/,
                           const v1::KeepSessionRequest* /*request*/,
                           v1::KeepSessionResponse* /*response*/) override {
    return grpc::Status::OK;
  }

  // Keeps uploads, streams all of them back for a download, and answers anything else at once.
  grpc::Status Connect(grpc::ServerContext* /*context*/,
                       grpc::ServerReaderWriter<v1::Reply, v1::Request>* stream) override {
    std::vector<v1::Reply> chunks;
    for (v1::Request request; stream->Read(&request);) {
      if (request.has_upload()) {
        const uint64_t index = request.upload().offset() / kChunkBytes;
        if (index >= chunks.size()) chunks.resize(index + 1);
        chunks[index].mutable_download()->mutable_data()->swap(
            *request.mutable_upload()->mutable_data());
      } else if (request.has_download()) {
        for (const v1::Reply& chunk : chunks) stream->Write(chunk);
      } else {
        stream->Write({});
      }
    }
    return grpc::Status::OK;
  }
};

auto Dial(const std::string& address) {
  return v1::Device::NewStub(grpc::CreateChannel(address, grpc::InsecureChannelCredentials()));
}

}  // namespace

GrpcBaseline::GrpcBaseline()
    : server_(Child::InRole({"grpc-server"})),
      address_(Format("127.0.0.1:{}", server_.numbers.Receive())) {}

Samples GrpcBaseline::EmptyCall(int count) const {
  const auto stub = Dial(address_);
  return Samples::Of(count, [&] {
    grpc::ClientContext context;
    v1::KeepSessionResponse response;
    Expect(stub->KeepSession(&context, {}, &response).ok(), "an empty call");
  });
}

TransferTimes GrpcBaseline::Transfer(uint64_t size_bytes, int count) const {
  std::vector<std::byte> source(size_bytes);
  std::vector<std::byte> result(size_bytes);
  const auto stub = Dial(address_);
  grpc::ClientContext context;
  const auto stream = stub->Connect(&context);
  v1::Request request;
  v1::Reply reply;
  const auto upload = [&] {
    for (uint64_t offset = 0; offset < size_bytes; offset += kChunkBytes) {
      request.mutable_upload()->set_offset(offset);
      request.mutable_upload()->set_data(
          std::string_view(reinterpret_cast<char*>(&source[offset]), kChunkBytes));
      stream->Write(request);
    }
    Expect(stream->Write({}) && stream->Read(&reply), "a bare upload");
  };
  const auto download = [&] {
    request.mutable_download();
    stream->Write(request);
    for (uint64_t offset = 0; offset < size_bytes; offset += kChunkBytes) {
      Expect(stream->Read(&reply) && reply.download().data().size() == kChunkBytes,
             "a bare download");
      std::memcpy(&result[offset], reply.download().data().data(), kChunkBytes);
    }
  };
  TransferTimes times = TransferTimes::Of(count, source, result, upload, download);
  context.TryCancel();
  return times;
}

void GrpcServer(const Numbers& parent, std::span<const std::string> /*arguments*/) {
  BareService service;
  int port = 0;
  grpc::ServerBuilder builder;
  builder.AddListeningPort("127.0.0.1:0", grpc::InsecureServerCredentials(), &port);
  const auto server = builder.RegisterService(&service).BuildAndStart();
  parent.Send(port);
  parent.Receive();
}

}  // namespace kiln::bench
