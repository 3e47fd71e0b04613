-- A small key-value server under load, to make an eventlog with a real program's mix of events:
-- long-lived workers that migrate and block, a short thread for each audit, collections of both
-- generations, nested user phases and text messages. It writes no binary message, since
-- `ghc-events show` stops at one that is not UTF-8.
--
-- usage: Server REQUESTS +RTS -N2 -l

import Control.Concurrent
import Control.Exception (evaluate)
import Control.Monad
import Data.Bits (shiftR)
import qualified Data.Map.Strict as Map
import Data.Word (Word64)
import Debug.Trace (traceEventIO, traceMarkerIO)
import GHC.Conc (labelThread)
import System.Environment (getArgs)

type Store = MVar (Map.Map Int Int)

workers, batch :: Int
workers = 4
batch = 16

phase :: String -> IO a -> IO a
phase name action = traceEventIO ("START " ++ name) *> action <* traceEventIO ("STOP " ++ name)

-- A key that looks random, from a request's number.
keyOf :: Int -> Int
keyOf request = fromIntegral ((fromIntegral request * 0x9e3779b97f4a7c15 :: Word64) `shiftR` 52)

serve :: Store -> Int -> IO ()
serve store request = phase "request" $ do
  let key = keyOf request
      writes = key `mod` 5 == 0
  traceEventIO ((if writes then "PUT" else "GET") ++ " /items/" ++ show key)
  fields <- phase "parse" $
    evaluate (sum (map read (words (unwords (map show [key .. key + key `mod` 8])))))
  if writes
    then phase "update" $ modifyMVar_ store (evaluate . Map.insert key fields)
    else do
      found <- phase "lookup" $ readMVar store >>= evaluate . Map.lookup key
      when (found == Nothing) $ traceEventIO "miss"

audit :: Store -> IO ()
audit store = phase "audit" $ readMVar store >>= void . evaluate . Map.size

main :: IO ()
main = do
  [requests] <- map read <$> getArgs
  store <- newMVar Map.empty
  queue <- newEmptyMVar
  finished <- newEmptyMVar
  let work = takeMVar queue >>= maybe (putMVar finished ()) (\first -> handle first >> work)
      handle first = mapM_ (serve store) [first .. first + batch - 1] >> forkIO (audit store)
  forM_ [1 .. workers] $ \number -> forkIO work >>= (`labelThread` ("worker " ++ show number))
  accepted <- newEmptyMVar
  acceptor <- forkIO $ do
    forM_ [0, batch .. requests - 1] $ \first -> do
      when (first `mod` (1024 * batch) == 0) $ traceMarkerIO ("accepted " ++ show first)
      putMVar queue (Just first)
    replicateM_ workers (putMVar queue Nothing)
    putMVar accepted ()
  labelThread acceptor "acceptor"
  takeMVar accepted
  replicateM_ workers (takeMVar finished)
  readMVar store >>= print . Map.size
