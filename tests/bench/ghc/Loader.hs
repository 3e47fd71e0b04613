-- A batch job that logs as it goes, to make an eventlog that is mostly user messages: two threads
-- each index a table of rows, a page at a time, and write a line for every row.
--
-- usage: Loader PAGES +RTS -N2 -l

import Control.Concurrent
import Control.Exception (evaluate)
import Control.Monad
import Data.List (foldl')
import qualified Data.IntMap.Strict as IntMap
import Debug.Trace (traceEventIO)
import GHC.Conc (labelThread)
import System.Environment (getArgs)

rowsPerPage :: Int
rowsPerPage = 500

loadPage :: IntMap.IntMap Int -> Int -> IO (IntMap.IntMap Int)
loadPage index page = do
  let rows = take rowsPerPage [page * rowsPerPage ..]
  traceEventIO "START index"
  larger <- evaluate (foldl' (\known row -> IntMap.insert (row * 37 `mod` 10007) row known) index rows)
  traceEventIO "STOP index"
  forM_ rows $ \row -> traceEventIO ("row " ++ show row)
  return larger

main :: IO ()
main = do
  [pages] <- map read <$> getArgs
  sizes <- newEmptyMVar
  forM_ [0, 1] $ \cap -> do
    loader <- forkOn cap $ foldM loadPage IntMap.empty [1 .. pages] >>= putMVar sizes . IntMap.size
    labelThread loader ("loader " ++ show cap)
  replicateM 2 (takeMVar sizes) >>= print . sum
