// Tokens, times and addresses, as people type and save them.
#include "base/duration.h"
#include "base/text.h"
#include "core/options/option_table.h"
#include "net/address.h"
#include "net/secrets.h"
#include "tests/support/data.h"
#include "tests/support/files.h"

namespace tensorcmp {
namespace {

using namespace std::string_literals;

TEST(Token, IsTheSameHoweverAnEditorSavedIt) {
  for (const char* saved : {"s3/c+r=", "s3/c+r=\n", " s3/c+r=\r\n\r\n", "\xEF\xBB\xBFs3/c+r=\r"}) {
    EXPECT_EQ(ParseToken(saved).value(), "s3/c+r=");
  }
}

TEST(Token, AnAmbiguousFileIsRefusedWithoutQuotingIt) {
  EXPECT_THAT(ParseToken(" \n").status(), IsInvalid("empty"));
  EXPECT_THAT(ParseToken("\xFF\xFEs\0x\0"s).status(), IsInvalid("UTF-16"));
  EXPECT_THAT(ParseToken(std::string(4097, 'a')).status(), IsInvalid("4096"));
  for (const char* saved : {"secret\nother", "Bearer secret", "secret\xC2\xA0"}) {
    EXPECT_THAT(ParseToken(saved).status(), IsInvalid("one word"));
    EXPECT_THAT(ParseToken(saved).status().message(), testing::Not(testing::HasSubstr("secret")));
  }
}

TEST(SecretFiles, OneThatIsAbsentOrHugeIsRefusedByName) {
  const TempFolder folder;
  const std::string huge = folder.Write("huge", std::string((4 << 20) + 1, 'a'));
  EXPECT_THAT(ReadToken(huge).status(), IsInvalid("limit of 4 MiB"));
  EXPECT_THAT(ReadTlsFiles({.authority = huge + ".pem"}).status().message(),
              testing::ContainsRegex("huge.pem.*No such file"));
}

TEST(Token, OnlyTheWholeSecretMatches) {
  EXPECT_TRUE(SecretsEqual("abc", "abc"));
  for (const char* guess : {"", "ab", "abd", "abcd"}) EXPECT_FALSE(SecretsEqual(guess, "abc"));
}

TEST(Times, TakeUnitsOrSeconds) {
  EXPECT_EQ(ParseDuration("1m30s").value(), Duration(90'000));
  EXPECT_EQ(ParseDuration(" 2.5\n").value(), Duration(2500));
  EXPECT_EQ(ParseDuration("0").value(), Duration(0));
  for (const char* text : {"", "5 min", "1,5", "s", "1.2.3", "nan"}) {
    EXPECT_THAT(ParseDuration(text).status(), IsInvalid("not a time")) << text;
  }
  for (const char* text : {"-1s", "inf", "481h", "99ms"}) {
    EXPECT_THAT(ParseDuration(text, Duration(100)).status(), IsInvalid("not between 100ms and"));
  }
}

TEST(Addresses, OnlyLoopbackAndSocketsAreLocal) {
  for (const char* local : {"127.0.0.1:1", "127.9.9.9:1", "[::1]:1", "localhost:1", "unix:/a"}) {
    EXPECT_TRUE(IsLocal(local)) << local;
  }
  for (const char* open : {"0.0.0.0:1", "[::]:1", "127.example:1", "localhost.example:1",
                           "192.0.2.127:1", "[::11]:1", "0:1"}) {
    EXPECT_FALSE(IsLocal(open)) << open;
  }
}

TEST(Addresses, AZeroByteCannotHideTheRest) {
  EXPECT_THAT(CheckAddress("127.0.0.1\0.example:1"s), IsInvalid("zero byte"));
  EXPECT_THAT(CheckAddress("unix:/a\0b"s), IsInvalid("zero byte"));
}

TEST(Names, CannotBreakALineOrTurnTheTextAround) {
  EXPECT_EQ(Printable("a\xE2\x80\xA8z\xE2\x80\xAE…\xE2\x80\xAC\xE2\x80"),
            R"(a\u2028z\u202e…\u202c\xe2\x80)");
}

TEST(OptionTable, HasOneRowForEachFieldOfTheMessage) {
  const auto& fields = *v1::Options::descriptor();
  EXPECT_EQ(OptionTable().size(), fields.field_count());
  for (int i = 0; i < fields.field_count(); ++i) {
    EXPECT_NE(FindOption(fields.field(i)->name()), nullptr) << fields.field(i)->name();
  }
}

}  // namespace
}  // namespace tensorcmp
