package loadgen

import (
	"math"
	"math/rand/v2"
	"strings"
)

const (
	wordLen     = 4
	serialWords = 4
)

// These words are one token each in common tokenizers. Their equal length keeps a prompt's count
// in proportion to its words under a tokenizer that works by the byte, too.
var words = strings.Fields(`
	able acid also area atom away baby back ball band bank base bear beat been best
	bill bird blue boat body bone book born both call came camp card care case cash
	cast cell chat city club coal code cold come cook cool copy core cost crop dark
	data date days dead deal deep disk does done door down draw drop drug each east
	easy edge else even ever face fact fail fair fall farm fast feed feel feet file
	fill film find fine fire firm fish five flat flow food foot form four free from
	fuel full fund gain game girl give goal gold good grid grow hair half hall hand
	hard have head heat held help here high hill hold hole home hook host hour idea
	into iron item join jump just keep kind king know land last late lead left less
	life lift like line link list live load lock long look loop loss lost love made
	mail main make many mark mass math mean meat menu mind mode moon more most move
	much must name near need news next node note once only open over pack page pain
	pair park part pass past path peak pick plan play plot pool poor port post pull
	push race rain rank rate read real rest rich ring rise risk road rock role room
	root rule safe said salt same save seed self send ship shop show side sign site
	size skin slow snow soft some song sort star step stop task team term test text
`)

func appendWord(text []byte, word string) []byte {
	if len(text) > 0 {
		text = append(text, ' ')
	}
	return append(text, word...)
}

func appendRandom(text []byte, n int, rng *rand.Rand) []byte {
	for range n {
		text = appendWord(text, words[rng.IntN(len(words))])
	}
	return text
}

// appendSerial spells a number in n words, lowest digit first, so that neighbours differ at once.
func appendSerial(text []byte, n int, serial uint64) []byte {
	base := uint64(len(words))
	for range n {
		text = appendWord(text, words[serial%base])
		serial /= base
	}
	return text
}

// A scale relates the words of a prompt to the tokens that the server counts.
type scale struct {
	perWord, overhead float64
	measured          bool
}

func (s scale) words(tokens int) int {
	return max(1, int(math.Round((float64(tokens)-s.overhead)/s.perWord)))
}
