#include "comm/block_server.hpp"

namespace echelon {

BlockServer::BlockServer(const Communicator& comm, Source source)
    : comm_(comm), source_(std::move(source)) {
  comm.barrier();  // so that no request reaches the server before this one
}

void BlockServer::poll() {
  while (const std::optional<Incoming> message = comm_.probe(Tag::block_request)) {
    comm_.receive(*message, Tag::block_request,
                  &held_.emplace_back(Request{message->from, 0}).block);
  }
  std::erase_if(held_, [this](const Request& request) {
    Bytes bytes = source_(request.block);
    if (bytes.empty()) return false;
    const std::uint64_t size = bytes.size();
    Reply& reply = replies_.emplace_back(Reply{std::move(bytes), size, {comm_, Tag::block_reply}});
    reply.sends.send(request.from, &reply.size, sizeof reply.size);
    reply.sends.send(request.from, reply.bytes.data(), size);
    return true;
  });
  while (!replies_.empty() && replies_.front().sends.done()) replies_.pop_front();
}

BlockServer::Bytes BlockServer::fetch(int owner, GlobalIndex block) {
  std::uint64_t size = 0;
  Bytes bytes;
  Requests question(comm_, Tag::block_request);
  Requests answer(comm_, Tag::block_reply);
  question.send(owner, &block, sizeof block);
  answer.receive(owner, &size, sizeof size);
  while (!answer.done()) poll();
  bytes.resize(size);
  answer.receive(owner, bytes.data(), size);
  while (!answer.done()) poll();
  question.wait();
  return bytes;
}

void BlockServer::finish() {
  comm_.start_barrier();
  while (!comm_.barrier_is_done()) poll();
  for (Reply& reply : replies_) reply.sends.wait();
}

}  // namespace echelon
