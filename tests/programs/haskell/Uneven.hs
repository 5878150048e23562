-- "two": two sparks, and neither runs in parallel. "tail": a parallel start, and then three times as long on one core.
import Control.Parallel (par, pseq)
import Control.Parallel.Strategies (parMap, rseq)
import Data.List (foldl')
import System.Environment (getArgs)

work :: Int -> Int -> Int
work n seed = foldl' (\acc i -> acc + length (show (seed + i))) 0 [1 .. n]
{-# NOINLINE work #-}

main :: IO ()
main = do
  [mode] <- getArgs
  let first = work 8000000 (length mode)
      second = work 8000000 first
      start = sum (parMap rseq (work 200000) [1 .. 40])
  print $ if mode == "two"
    then first `pseq` (first `par` (second `pseq` (second `par` second)))
    else start `pseq` work 20000000 start
