#include "client/import/formats/obj/map_statement.h"

#include <algorithm>
#include <array>
#include <optional>

#include <absl/strings/match.h>

#include "base/text.h"
#include "client/import/formats/parsing/words.h"

namespace kiln::obj {
namespace {

// Each takes one word, and is about filtering or storage.
constexpr auto kIdleOptions = std::to_array<std::string_view>(
    {"-blendu", "-blendv", "-boost", "-cc", "-colorspace", "-texres", "-type"});

// The leading numbers of `rest`, in place of as many of `numbers`. The file may be called "1
// a.png".
template <int kCount>
glm::vec<kCount, float> TakeNumbers(std::string_view& rest, glm::vec<kCount, float> numbers) {
  for (int index = 0; index < kCount; ++index) {
    std::string_view after = rest;
    const std::optional<double> number = ParseNumber(TakeWord(after));
    if (!number) break;
    numbers[index] = *number;
    rest = after;
  }
  return numbers;
}

absl::StatusOr<ImageChannel> ChannelCalled(std::string_view word) {
  // In the order of ImageChannel, where the matte is alpha.
  constexpr std::string_view kLetters = "rgbml";
  if (word.size() != 1 || !kLetters.contains(word)) {
    return InvalidArgument("the channel {} is none of r, g, b, m and l", Quoted(word));
  }
  return static_cast<ImageChannel>(kLetters.find(word));
}

}  // namespace

absl::StatusOr<MapStatement> ParseMapStatement(std::string_view rest) {
  MapStatement statement;
  glm::vec3 scale(1);
  glm::vec3 offset(0);
  // Some exporters put options after the name.
  while (true) {
    const std::string_view word = TakeWord(rest);
    if (word.empty()) break;
    if (word == "-s") {
      scale = TakeNumbers(rest, scale);
    } else if (word == "-o") {
      offset = TakeNumbers(rest, offset);
    } else if (word == "-bm") {
      KILN_ASSIGN_OR_RETURN(statement.bump_scale, TakeNumber(rest));
    } else if (word == "-clamp") {
      if (absl::EqualsIgnoreCase(TakeWord(rest), "on")) {
        statement.map.data.sampler.address.fill(Sampler::Address::kClamp);
      }
    } else if (word == "-imfchan") {
      KILN_ASSIGN_OR_RETURN(statement.map.channel, ChannelCalled(TakeWord(rest)));
    } else if (word == "-mm") {
      if (TakeNumbers(rest, glm::vec2(0, 1)) != glm::vec2(0, 1)) statement.lost_option = word;
    } else if (word == "-t") {
      if (TakeNumbers(rest, glm::vec3(0)) != glm::vec3(0)) statement.lost_option = word;
    } else if (std::ranges::contains(kIdleOptions, word)) {
      TakeWord(rest);
    } else {
      const char* start = statement.file.empty() ? word.data() : statement.file.data();
      statement.file = {start, word.data() + word.size()};
    }
  }
  statement.map.data.uv_transform = TiledUvs(scale, offset);
  return statement;
}

}  // namespace kiln::obj
