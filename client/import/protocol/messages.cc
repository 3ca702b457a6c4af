// Messages cross field by field, as reflection finds them, so a new field needs no code here.

#include "client/import/protocol/messages.h"

#include <filesystem>
#include <map>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include <boost/mp11/algorithm.hpp>
#include <boost/pfr/core.hpp>

#include "client/import/protocol/byte_stream.h"

namespace kiln {
namespace {

template <typename Value, template <typename...> typename Template>
constexpr bool kIsA = false;
template <template <typename...> typename Template, typename... Arguments>
constexpr bool kIsA<Template<Arguments...>, Template> = true;

template <typename Value>
concept Plain = std::is_trivially_copyable_v<Value>;

// What means nothing in another process.
template <typename Value>
concept Local = kIsA<Value, std::function> || std::same_as<Value, std::optional<TextureMap>>;

template <typename Value>
concept Sequence = kIsA<Value, std::vector> || std::same_as<Value, std::string>;

class MessageWriter {
 public:
  explicit MessageWriter(ByteStream& stream) : stream_(stream) {}

  void Put(const Local auto& /*value*/) {}

  template <typename Value>
    requires(!Local<Value>)
  void Put(const Value& value) {
    if constexpr (Plain<Value>) {
      stream_.Write(std::as_bytes(std::span(&value, 1)));
    } else if constexpr (Sequence<Value> || kIsA<Value, std::map>) {
      Put(value.size());
      if constexpr (Sequence<Value> && Plain<typename Value::value_type>) {
        stream_.Write(std::as_bytes(std::span(value)));
      } else {
        for (const auto& element : value) Put(element);
      }
    } else if constexpr (std::same_as<Value, std::filesystem::path>) {
      Put(value.native());
    } else if constexpr (kIsA<Value, std::optional>) {
      Put(value.has_value());
      if (value) Put(*value);
    } else if constexpr (kIsA<Value, std::variant>) {
      Put(value.index());
      std::visit([&](const auto& held) { Put(held); }, value);
    } else if constexpr (kIsA<Value, std::pair>) {
      Put(value.first);
      Put(value.second);
    } else if constexpr (kIsA<Value, std::shared_ptr>) {
      const auto [entry, is_new] = shared_.try_emplace(value.get(), shared_.size());
      Put(entry->second);
      if (is_new) Put(*value);
    } else {
      boost::pfr::for_each_field(value, [&](const auto& field) { Put(field); });
    }
  }

 private:
  ByteStream& stream_;
  std::map<const void*, size_t> shared_ = {{nullptr, 0}};
};

class MessageReader {
 public:
  explicit MessageReader(ByteStream& stream) : stream_(stream) {}

  // Once the stream has failed, it makes empty values.
  template <typename Value>
  Value Take() {
    Value value{};
    Get(value);
    return stream_.status().ok() ? std::move(value) : Value{};
  }

 private:
  void Get(Local auto& /*value*/) {}

  template <typename Value>
    requires(!Local<Value>)
  void Get(Value& value) {
    if constexpr (Plain<Value>) {
      stream_.Read(std::as_writable_bytes(std::span(&value, 1)));
    } else if constexpr (Sequence<Value>) {
      value.resize(Take<size_t>());
      if constexpr (Plain<typename Value::value_type>) {
        stream_.Read(std::as_writable_bytes(std::span(value)));
      } else {
        for (auto& element : value) Get(element);
      }
    } else if constexpr (kIsA<Value, std::map>) {
      for (auto left = Take<size_t>(); left > 0; --left)
        Get(value[Take<typename Value::key_type>()]);
    } else if constexpr (std::same_as<Value, std::filesystem::path>) {
      value = Take<std::string>();
    } else if constexpr (kIsA<Value, std::optional>) {
      if (Take<bool>()) value = Take<typename Value::value_type>();
    } else if constexpr (kIsA<Value, std::variant>) {
      boost::mp11::mp_with_index<std::variant_size_v<Value>>(
          Take<size_t>(), [&](auto index) { Get(value.template emplace<index>()); });
    } else if constexpr (kIsA<Value, std::pair>) {
      Get(value.first);
      Get(value.second);
    } else if constexpr (kIsA<Value, std::shared_ptr>) {
      using Held = std::remove_const_t<typename Value::element_type>;
      const auto index = Take<size_t>();
      if (index == shared_.size()) shared_.push_back(std::make_shared<Held>(Take<Held>()));
      value = std::static_pointer_cast<Held>(shared_[index]);
    } else {
      boost::pfr::for_each_field(value, [&](auto& field) { Get(field); });
    }
  }

  ByteStream& stream_;
  std::vector<std::shared_ptr<void>> shared_ = {nullptr};
};

}  // namespace

template <typename Message>
absl::Status SendMessage(int socket, const Message& message,
                         const std::function<absl::Status()>& check_interrupt) {
  ByteStream stream(socket, check_interrupt);
  MessageWriter(stream).Put(message);
  stream.Flush();
  return stream.status();
}

template <typename Message>
absl::StatusOr<Message> ReceiveMessage(int socket,
                                       const std::function<absl::Status()>& check_interrupt) {
  ByteStream stream(socket, check_interrupt);
  auto message = MessageReader(stream).Take<Message>();
  KILN_RETURN_IF_ERROR(stream.status());
  return message;
}

template absl::Status SendMessage(int, const ReadRequest&, const std::function<absl::Status()>&);
template absl::Status SendMessage(int, const ReadReply&, const std::function<absl::Status()>&);
template absl::StatusOr<ReadRequest> ReceiveMessage(int, const std::function<absl::Status()>&);
template absl::StatusOr<ReadReply> ReceiveMessage(int, const std::function<absl::Status()>&);

}  // namespace kiln
